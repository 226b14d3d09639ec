//! The runtime as a program meets it, on whichever device `WARPLAB_BACKEND` or the machine gives.

use std::sync::{Arc, LazyLock};

use warplab_runtime::ndarray::{Array, Array2, Dimension, Ix1, array, s};
use warplab_runtime::raw::{Arg, Launch, Module, blocks};
use warplab_runtime::typed::{Call, DefaultBlock, Kernel, Program};
use warplab_runtime::{BufferRef, Device, Error, FaultKind, Launching, Result, Stream};

/// `to[i] = from[i] + 1`, after counting to `delay`. With no guard, so a grid that is too large overruns.
static PTX: LazyLock<Arc<Module>> = LazyLock::new(|| {
    Module::parse(
        ".version 8.4 .target sm_75 .address_size 64
        .visible .entry increment(.param .u64 from, .param .u64 to, .param .u32 delay) {
            .reg .b32 i, t, x, n; .reg .b64 at, offset; .reg .pred p;
            ld.param.u32 n, [delay];
        WAIT: setp.ne.u32 p, n, 0; sub.u32 n, n, 1; @p nanosleep.u32 1000; @p bra WAIT;
            mov.u32 i, %ctaid.x; mov.u32 t, %ntid.x; mov.u32 x, %tid.x; mad.lo.u32 i, i, t, x;
            mul.wide.u32 offset, i, 4;
            ld.param.u64 at, [from]; add.u64 at, at, offset; ld.u32 x, [at];
            add.u32 x, x, 1;
            ld.param.u64 at, [to]; add.u64 at, at, offset; st.u32 [at], x;
        }",
    )
    .unwrap()
});

/// Over the first `count` elements. On a GPU it takes long enough for the host to get well ahead.
fn increment_first<D: Dimension>(
    stream: &Stream,
    count: usize,
    from: &BufferRef<u32, D>,
    to: &mut BufferRef<u32, D>,
) -> Result<()> {
    let delay: u32 = if stream.is_simulated() { 0 } else { 2000 };
    let args = vec![Arg::pointer(&from.as_any()), Arg::pointer(&to.as_any_mut()), Arg::of(delay)];
    let launch = Launch::new(&PTX, "increment", [blocks(count, 1), 1, 1], [1; 3], args);
    #[allow(unsafe_code)]
    // SAFETY: each thread has its own element, and only the simulator is given too large a count.
    unsafe {
        stream.launch(Launch { names: &["from", "to"], ..launch })
    }
}

fn increment<D: Dimension>(
    stream: &Stream,
    from: &BufferRef<u32, D>,
    to: &mut BufferRef<u32, D>,
) -> Result<()> {
    increment_first(stream, to.len(), from, to)
}

#[track_caller]
fn message<T>(result: Result<T>) -> String {
    result.err().expect("it should have failed").to_string()
}

#[test]
fn slices_arrays_in_any_layout_and_structs_come_back_as_they_went() -> Result<()> {
    let device = Device::open()?;
    assert_eq!(device.upload(&vec![1.5_f64, -2.0])?.to_vec()?, [1.5, -2.0]);
    let batch = Array::from_shape_fn((2, 3, 4), |(b, i, j)| (100 * b + 10 * i + j) as i16);
    for view in [batch.view(), batch.t(), batch.slice(s![.., ..;-1, 1..;2])] {
        assert_eq!(device.upload(view)?.download()?, view);
    }
    let pairs = vec![[1_u32, 2, 3], [4, 5, 6]];
    assert_eq!(device.upload::<[u32; 3], _>(&pairs)?.to_vec()?, pairs);
    assert_eq!(device.zeros::<f32, _>([0, 5])?.download()?, Array2::<f32>::zeros((0, 5)));
    Ok(())
}

#[test]
fn a_copy_may_be_longer_than_all_that_stages_it() -> Result<()> {
    let (device, values) = (Device::open()?, Vec::from_iter(0..9_000_001_u32));
    assert!(device.upload(&values)?.to_vec()? == values);
    Ok(())
}

#[test]
fn views_reach_their_own_rows_and_no_others() -> Result<()> {
    let device = Device::open()?;
    let mut batch = device.zeros::<u32, _>([3, 2, 2])?;
    let (mut first, mut rest) = batch.split_at_mut(1);
    device.write(&[1, 2, 3, 4], &mut first)?;
    increment(&device, &first.at(0).rows(1..), &mut rest.at_mut(1).rows_mut(..1))?;
    let flat = batch.reshape([6, 2])?.download()?;
    assert_eq!(flat, array![[1, 2], [3, 4], [0, 0], [0, 0], [4, 5], [0, 0]]);
    device.clear(&mut batch.at_mut(0).at_mut(1))?;
    assert_eq!(batch.at(0).download()?, array![[1, 2], [0, 0]]);
    assert_eq!(batch.rows(3..).shape(), [0, 2, 2]);
    Ok(())
}

#[test]
#[should_panic = "a buffer of 3 rows has no rows 2..4"]
fn rows_past_the_end_panic_as_slicing_does() {
    Device::simulator().zeros::<u8, _>([3, 2]).unwrap().rows(2..=3);
}

#[test]
fn mismatches_name_both_sides() -> Result<()> {
    let (device, other) = (Device::open()?, Device::simulator());
    let (a, mut b) = (device.zeros::<u32, _>([2, 3])?, device.zeros([3, 2])?);
    assert!(message(device.copy(&a, &mut b)).contains("2x3 cannot be copied into a buffer of 3x2"));
    assert!(message(device.write(&[1, 2], &mut b)).contains("of 2 cannot be copied"));
    assert!(message(a.reshape([4, 2])).contains("2x3 cannot be seen as 4x2"));
    assert!(message(a.download_into(&mut [0; 5])).contains("has 6 elements, and the host's has 5"));
    assert!(message(increment(&other, &a, &mut b)).contains("belongs to another device"));
    Ok(())
}

#[test]
fn a_lack_of_memory_is_an_error_that_leaves_the_device_usable() -> Result<()> {
    let device = Device::open()?;
    for shape in [[1 << 20, 1 << 20], [usize::MAX, 2]] {
        assert!(matches!(device.zeros::<f32, _>(shape), Err(Error::OutOfMemory(_))));
    }
    assert_eq!(device.zeros::<u8, _>(2)?.to_vec()?, [0, 0]);
    Ok(())
}

#[test]
fn streams_wait_for_each_other_where_they_share_a_buffer() -> Result<()> {
    let device = Device::open()?;
    let (mut a, mut b) = (device.zeros(8)?, device.zeros(8)?);
    increment(&device, &a, &mut b)?;
    let streams = [device.stream()?, device.stream()?];
    for _ in 0..3 {
        increment(&streams[0], &b, &mut a)?;
        increment(&streams[1], &a, &mut b)?;
    }
    // The last kernel has yet to read this.
    device.write(&[100; 8], &mut a)?;
    assert_eq!((b.to_vec()?, a.to_vec()?), (vec![7; 8], vec![100; 8]));
    Ok(())
}

#[test]
fn a_dropped_buffer_is_not_reused_under_its_kernel() -> Result<()> {
    let device = Device::open()?;
    let (stream, mut result) = (device.stream()?, device.zeros(8)?);
    increment(&stream, &device.upload(&[5; 8])?, &mut result)?;
    let next = device.upload(&[90; 8])?;
    drop((stream, device));
    assert_eq!((result.to_vec()?, next.to_vec()?), (vec![6; 8], vec![90_u32; 8]));
    Ok(())
}

#[test]
fn threads_share_a_device() -> Result<()> {
    let device = Device::open()?;
    let input = device.upload(&[1; 4])?;
    let chain = |steps: u32| -> Result<_> {
        let stream = device.stream()?;
        let (mut a, mut b) = (stream.uninit(4)?, stream.uninit(4)?);
        stream.copy(&input, &mut a)?;
        for _ in 0..steps {
            increment(&stream, &a, &mut b)?;
            std::mem::swap(&mut a, &mut b);
        }
        assert_eq!(a.to_vec()?, [1 + steps; 4]);
        Ok(())
    };
    std::thread::scope(|scope| {
        let threads = [2, 3, 4, 5].map(|steps| scope.spawn(move || chain(steps)));
        threads.into_iter().try_for_each(|thread| thread.join().unwrap())
    })
}

#[test]
fn events_order_and_time_work() -> Result<()> {
    let device = Device::open()?;
    let (stream, a, mut b) = (device.stream()?, device.zeros(4)?, device.zeros(4)?);
    let start = device.event()?;
    increment(&device, &a, &mut b)?;
    let end = device.event()?;
    stream.wait_for(&end)?;
    let after = stream.event()?;
    assert!(!end.since(&start)?.is_zero() && after.since(&start)? >= end.since(&start)?);
    Ok(())
}

#[test]
fn a_graph_runs_only_when_replayed_and_keeps_its_own_buffers() -> Result<()> {
    let device = Device::open()?;
    let (mut input, mut output) = (device.zeros(2)?, device.zeros(2)?);
    let graph = device.record(|stream| {
        let mut between = stream.uninit(2)?;
        increment(stream, &input, &mut between)?;
        increment(stream, &between, &mut output)
    })?;
    assert_eq!(output.to_vec()?, [0, 0]);
    let (stream, bystander) = (device.stream()?, device.upload(&[77_u32, 77])?);
    for value in [10, 20] {
        device.write(&[value, value + 1], &mut input)?;
        stream.replay(&graph)?;
        assert_eq!(output.to_vec()?, [value + 2, value + 3]);
    }
    assert_eq!(bystander.to_vec()?, [77, 77]);

    let twice = device.record(|stream| {
        stream.write(&[0, 5], &mut input)?;
        stream.replay(&graph)?;
        stream.copy(&output, &mut input)?;
        stream.replay(&graph)
    })?;
    for _ in 0..2 {
        device.replay(&twice)?;
        assert_eq!(output.to_vec()?, [4, 9]);
    }
    device.replay(&device.record(|_| Ok(()))?)
}

/// Laid out as a compiler does it. In `reverse`, `to[i] = from[63 - i] + 1`, and thread 0 has a path
/// of its own. `count` adds one to a static, and stores what that held.
const COMPILED: Program = Program {
    id: "reverse and count",
    entries: &["reverse", "count"],
    sources: &[],
    ptx: "\
.version 8.4
.target sm_75
.address_size 64
.global .u32 CALLS;
.visible .entry reverse(.param .u64 from, .param .u64 to)
{
    .reg .b32 t, x; .reg .b64 at, out; .reg .pred p;
    ld.param.u64 at, [from]; ld.param.u64 out, [to];
    mov.u32 t, %tid.x; setp.eq.u32 p, t, 0;
    @p bra $L__first;
    sub.u32 x, 63, t; mad.wide.u32 at, x, 4, at; ld.global.nc.u32 x, [at];
    bra.uni $L__store;
$L__first:
    ld.global.u32 x, [at+252];
$L__store:
    add.u32 x, x, 1; mad.wide.u32 out, t, 4, out; st.global.u32 [out], x;
    ret;
}
.visible .entry count(.param .u64 to)
{
    .reg .b32 x; .reg .b64 out;
    ld.param.u64 out, [to]; atom.global.add.u32 x, [CALLS], 1; st.global.u32 [out], x;
    ret;
}",
};

/// As the launcher of one of those kernels would do it.
fn launch_compiled(
    kernel: &'static Kernel,
    on: Launching,
    from: Option<&BufferRef<u32, Ix1>>,
    to: &mut BufferRef<u32, Ix1>,
) -> Result<()> {
    let mut call = Call::new(kernel, on.block(to.len()).grid(1), DefaultBlock::Row)?;
    from.into_iter().for_each(|from| call.input(from));
    call.output(to);
    #[allow(unsafe_code)]
    // SAFETY: each thread has its own element of `to`, and `reverse` is given buffers of 64.
    unsafe {
        call.launch()
    }
}

/// Under `exec`, a load that came before its wait would be a race.
#[test]
fn kernels_that_start_early_see_all_earlier_work() -> Result<()> {
    static REVERSE: Kernel = Kernel::new(COMPILED, "reverse", &[]);
    let (device, values) = (Device::open()?, Vec::from_iter(0..64));
    let (input, mut a, mut b) = (device.upload(&values)?, device.uninit(64)?, device.uninit(64)?);
    let mut work = |stream: &Stream| {
        stream.copy(&input, &mut a)?;
        (0..5).try_for_each(|_| {
            launch_compiled(&REVERSE, stream.early(), Some(&a), &mut b)?;
            launch_compiled(&REVERSE, stream.early(), Some(&b), &mut a)
        })
    };
    work(&device)?;
    let graph = device.record(work)?;
    assert_eq!(a.to_vec()?, Vec::from_iter(10..74));
    device.replay(&graph)?;
    device.replay(&graph)?;
    assert_eq!(a.to_vec()?, Vec::from_iter(10..74));
    Ok(())
}

#[test]
fn a_static_is_the_same_however_its_kernel_starts() -> Result<()> {
    static COUNT: Kernel = Kernel::new(COMPILED, "count", &[]);
    let device = Device::open()?;
    let mut before = device.uninit(1)?;
    for (calls, on) in (0..).zip([(&device).into(), device.early(), (&device).into()]) {
        launch_compiled(&COUNT, on, None, &mut before)?;
        assert_eq!(before.to_vec()?, [calls]);
    }
    Ok(())
}

#[test]
fn what_is_being_recorded_cannot_be_taken_for_done() -> Result<()> {
    let device = Device::open()?;
    let (a, mut b, mut c) = (device.zeros(2)?, device.zeros(2)?, device.zeros(2)?);
    let failed = device.record(|stream| {
        increment(stream, &a, &mut b)?;
        assert!(message(b.download()).contains("has not run yet"));
        assert!(message(increment(&device, &b, &mut c)).contains("has not run yet"));
        stream.synchronize()
    });
    assert!(message(failed).contains("a graph cannot wait"));
    assert_eq!(b.to_vec()?, [0, 0]);
    Ok(())
}

#[test]
fn a_profile_has_each_launch_those_of_graphs_too() -> Result<()> {
    let device = Device::open()?;
    let (a, mut b) = (device.zeros(3)?, device.zeros(3)?);
    let graph = device.record(|stream| increment(stream, &a, &mut b))?;
    let profile = device.profile(|stream| {
        increment(stream, &a, &mut b)?;
        stream.replay(&graph)
    })?;
    let [kernel] = &profile.kernels()[..] else { panic!("{profile}") };
    assert!(kernel.calls == 2 && kernel.seconds > 0.0);
    assert!(profile.to_string().contains("increment          2   100%"), "{profile}");
    assert_eq!(profile.launches[0].counters.is_some(), device.is_simulated());
    Ok(())
}

#[test]
fn a_fault_is_an_error_that_prints_as_a_report() -> Result<()> {
    let device = Device::simulator();
    let (a, mut b) = (device.zeros(4)?, device.zeros(2)?);
    let error = increment_first(&device, 3, &a, &mut b).unwrap_err();
    assert_eq!(error.faults()[0].kind, FaultKind::OutOfBounds);
    let report = format!("{error:?}");
    assert!(report.contains("error[out-of-bounds]: thread 0 of block 2 writes to[2]"), "{report}");
    assert!(report.contains("st.u32 [at], x;"), "{report}");
    Ok(())
}

#[test]
fn the_simulator_follows_what_was_never_written_through_copies() -> Result<()> {
    let device = Device::simulator();
    let (a, mut half, mut copy) = (device.zeros(4)?, device.uninit(4)?, device.zeros(4)?);
    increment_first(&device, 2, &a, &mut half)?;
    device.copy(&half, &mut copy)?;
    assert_eq!(copy.rows(..2).to_vec()?, [1, 1]);
    assert!(message(copy.download()).contains("no thread wrote 2 of the 4 elements"));
    let read = increment(&device, &copy, &mut half).unwrap_err();
    assert_eq!(read.faults()[0].kind, FaultKind::Uninitialised);
    Ok(())
}
