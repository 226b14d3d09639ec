//! The library of 0.1.0. `.ci/run` also builds this file in a crate outside the workspace whose
//! only dependency is `dependency.toml`, so it may use nothing but `warplab` and `std`.

use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::path::Path;
use std::sync::Arc;

use warplab::ndarray::{Array1, Array2, ArrayRef, ArrayRef1, ArrayRef2, Dimension, array};
use warplab::{Call, Device, Error, Failure, Fault, FaultKind, Location, Memory, Parameter};
use warplab::{Party, Ptx, Report, Scalar, Target, Thread, bf16, f16};

const TEACHING: &str = include_str!("ptx/teaching.ptx");

/// Compiles only if each of the types has all of the traits.
macro_rules! implement {
    ($($type:ty),+: $($traits:tt)+) => {
        const _: () = {
            const fn check<T: $($traits)+>() {}
            $(check::<$type>();)+
        };
    };
}

implement!(Device: Send + Sync + Unpin + 'static);
implement!(Call<'static>: Send + Unpin);
implement!(Error: std::error::Error + Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + 'static);
implement!(Ptx, Report, Failure, Fault, FaultKind, Location, Memory, Party, Target, Thread:
    Clone + Debug + Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + 'static);
implement!(Fault, Party, Target: PartialEq);
implement!(Fault, Location, Target, Thread: Display);
implement!(FaultKind, Memory, Thread: Copy + Eq + Hash);
implement!(Location: Ord + Hash);
implement!(Thread: Default);
implement!(u32, i32, u64, i64, usize, f32, f64: Parameter);
implement!(u8, i8, u16, i16, u32, i32, u64, i64, f16, bf16, f32, f64: Scalar);

/// Compiles only while every signature holds, for every type and lifetime that it took.
#[expect(dead_code, clippy::type_complexity, reason = "the types are the test")]
fn signatures<'a, T: Scalar, D: Dimension + 'a, P: Parameter>(
    path: impl AsRef<Path>,
    text: String,
) {
    fn what_a_scalar_is<T: Copy + Debug + Send + Sync + 'static>() {}
    what_a_scalar_is::<T>();

    let _: [fn() -> Device; 2] = [Device::open, Device::simulator];
    let _: fn() -> Result<Device, Error> = Device::gpu;
    let _: fn(Device) -> Device = Device::forced;
    let _: fn(&Device) -> &str = Device::name;
    let _: fn(&Device) -> bool = Device::is_simulated;
    let _: fn(&Device, &ArrayRef2<T>, &ArrayRef2<T>) -> Result<Array2<T>, Error> =
        Device::multiply::<T>;
    let _: fn(&Device, &ArrayRef1<T>, &ArrayRef1<T>) -> Result<Array1<T>, Error> = Device::add::<T>;
    let _: fn(&Device, &Ptx, &str, &str) -> Result<Option<Failure>, Error> = Device::verify;

    let _: [Result<Ptx, Error>; 3] = [Ptx::load(path), Ptx::parse(&*text), Ptx::parse(text)];
    let _: fn(&'a Ptx, &'a str) -> Call<'a> = Ptx::kernel;
    let _: fn(Call<'a>, P) -> Call<'a> = Call::value;
    let _: [fn(Call<'a>, &'a str, &ArrayRef<T, D>) -> Call<'a>; 2] =
        [Call::input::<T, D>, Call::slice::<T, D>];
    let _: [fn(Call<'a>, &'a str, &'a mut ArrayRef<T, D>) -> Call<'a>; 2] =
        [Call::output::<T, D>, Call::zeroed::<T, D>];
    let _: fn(Call<'a>, u32) -> Call<'a> = Call::shared_bytes;
    let _: fn(Call<'a>, &Device, [u32; 3], [u32; 3]) -> Result<Report, Error> = Call::launch;

    let _: fn(Report) -> (Vec<Fault>, String) = |it| (it.faults, it.printed);
    let _: fn(Failure) -> (Vec<usize>, Option<u32>, Vec<Fault>) =
        |it| (it.shape, it.tile, it.faults);
}

/// `Thread`, `Location`, `Party`, `Target` and `Memory` are exhaustive, so they cannot even grow.
#[test]
fn faults_and_errors_can_be_made_and_taken_apart() {
    let thread = Thread { block: [1_u32, 0, 0], thread: [2_u32, 0, 0] };
    let location = Location { file: Some(Arc::<str>::from("a.rs")), line: 3_u32, column: 4_u32 };
    let mut fault = Fault::new(FaultKind::Race, "words");
    fault.parties = vec![Party { thread, location: location.clone(), label: String::new() }];
    fault.target = Some(Target { memory: Memory::Shared, array: String::from("x"), index: -1_i64 });
    (fault.also_at, fault.location) = (vec![location.clone()], Some(location.clone()));
    let parts: (FaultKind, &String, u64, Option<&'static str>) =
        (fault.kind, &fault.message, fault.count, fault.cure);
    assert_eq!(parts, (FaultKind::Race, &"words".to_owned(), 1, None));
    assert_eq!(format!("{location} {}", fault.target.as_ref().unwrap()), "a.rs:3 x[-1]");

    for error in [
        Error::Invalid(String::from("words")),
        Error::Unsupported(String::from("words")),
        Error::Driver { action: "act", cause: String::from("words") },
        Error::BuiltInKernel(Box::new(fault)),
    ] {
        assert!(error.to_string().contains("words"), "{error}");
    }
    for memory in [Memory::Global, Memory::Shared, Memory::Local, Memory::Constant] {
        let name: &'static str = match memory {
            Memory::Global => "global",
            Memory::Shared => "shared",
            Memory::Local => "local",
            Memory::Constant => "constant",
        };
        assert_eq!(memory.name(), name);
    }
    use FaultKind::*;
    let kinds = [Race, OutOfBounds, Uninitialised, Misaligned, Barrier, Unwritten, Trap, Timeout];
    let names: [&'static str; 8] = kinds.map(FaultKind::name);
    assert_eq!(
        format!("{} {}", names.join(" "), WrongResult.name()),
        "race out-of-bounds uninitialised misaligned barrier unwritten trap timeout wrong-result"
    );
}

#[test]
fn the_built_in_kernels_give_the_same_results() -> Result<(), Error> {
    let (device, a) = (Device::simulator().forced(), array![[1.0_f32, 2.0], [3.0, 4.0]]);
    assert!(device.is_simulated() && device.name().contains("simulated"));
    assert_eq!(Device::open().is_simulated(), Device::gpu().is_err());
    let product = array![[5.0, 11.0], [11.0, 25.0]];
    assert_eq!(device.multiply(&a, &a.t())?, product);
    let narrow = a.mapv(bf16::from_f32);
    assert_eq!(device.multiply(&narrow, &narrow.t())?, product.mapv(bf16::from_f32));
    assert_eq!(device.add(&a.row(0), &a.row(1))?, array![4.0, 6.0]);
    assert_eq!(device.add(&array![i32::MAX], &array![1])?, array![i32::MIN]);
    assert!(matches!(device.add(&array![1], &array![1, 2]), Err(Error::Invalid(_))));
    Ok(())
}

#[test]
fn a_call_passes_its_arguments_and_returns_what_was_found() -> Result<(), Error> {
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join("released-teaching.ptx");
    std::fs::write(&path, TEACHING).unwrap();
    let (ptx, device) = (Ptx::load(path)?, Device::simulator());
    let (a, mut c) = (array![1, 2, 3], array![9, 9, 9]);
    let add = |entry| ptx.kernel(entry).slice("a", &a).input("b", &a).value(3_usize);

    let call = add("add_per_thread_i32").zeroed("c", &mut c).shared_bytes(16);
    assert_eq!(call.launch(&device, [1; 3], [2, 1, 1])?.faults, []);
    assert_eq!(c, array![2, 4, 0]);

    let call = add("add_per_thread_i32").output("c", &mut c);
    let fault = &call.launch(&device, [1; 3], [2, 1, 1])?.faults[0];
    assert_eq!(fault.kind, FaultKind::Unwritten);
    assert_eq!(fault.target, Some(Target { memory: Memory::Global, array: "c".into(), index: 2 }));
    assert_eq!(fault.location.as_ref().unwrap().to_string(), "gpu/src/add/per_thread.rs:20");

    let report = add("add_grid_stride_i32").output("c", &mut c).launch(&device, [1; 3], [1; 3])?;
    assert_eq!(report.printed, "block 0, thread 0: grid size 1, block size 1, stride 1\n");

    let (numbers, mut out) =
        (Ptx::parse(include_str!("ptx/numbers.ptx"))?, Array1::<f64>::zeros(6));
    let call = numbers.kernel("numbers").output("out", &mut out).value(1_u32).value(-2_i32);
    let call = call.value(3_u64).value(-4_i64).value(0.5_f32).value(0.1_f64);
    assert_eq!(call.launch(&device, [1; 3], [1; 3])?.faults, []);
    assert_eq!(out, array![1.0, -2.0, 3.0, -4.0, 0.5, 0.1]);

    assert!(matches!(ptx.kernel("tiled").launch(&device, [1; 3], [1; 3]), Err(Error::Invalid(_))));
    assert!(matches!(Ptx::parse("not PTX"), Err(Error::Invalid(_))));
    Ok(())
}

#[test]
fn verify_gives_the_smallest_failure() -> Result<(), Error> {
    let device = Device::simulator();
    assert!(device.verify(&Ptx::parse(TEACHING)?, "naive", "naive")?.is_none());
    let racy = Ptx::parse(TEACHING.replacen("bar.sync", "// bar.sync", 1))?;
    let failure = device.verify(&racy, "tiled", "tiled")?.unwrap();
    assert_eq!((&failure.shape[..], failure.tile.is_some()), (&[1, 1, 1][..], true));
    assert_eq!((failure.faults[0].kind, failure.faults[0].parties.len()), (FaultKind::Race, 2));
    Ok(())
}
