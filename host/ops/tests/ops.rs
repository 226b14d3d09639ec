//! Each function as a program calls it, on whichever device `WARPLAB_BACKEND` or the machine gives.
//! `warplab verify` puts the kernels themselves through many more shapes and values.

use warplab_ops::{self as ops, Mask};
use warplab_runtime::ndarray::{Array, Array1, Array2, Array3, Array4, Axis, Ix2, array};
use warplab_runtime::{BufferRef, Device, Result, bf16, f16};

type Matrix = BufferRef<f32, Ix2>;

/// Small whole numbers, so that sums are exact in any order and any type.
fn whole(rows: usize, cols: usize) -> Array2<f32> {
    Array::from_shape_fn((rows, cols), |(i, j)| ((7 * i + 3 * j + i * j) % 5) as f32 - 2.0)
}

fn multiplies<T: ops::Factor>(from: fn(f32) -> T, to: fn(T) -> f32) -> Result<()> {
    let device = Device::open()?;
    for [m, k, n] in [[1, 1, 1], [33, 17, 70], [3, 0, 2], [0, 4, 2]] {
        let (a, b) = (whole(m, k), whole(k, n));
        let mut c = device.uninit([m, n])?;
        ops::matmul(
            &device,
            &device.upload(&a.mapv(from))?,
            &device.upload(&b.mapv(from))?,
            &mut c,
        )?;
        assert_eq!(c.download()?.mapv(to), a.dot(&b));
    }
    Ok(())
}

#[test]
fn matmul_is_exact_on_whole_numbers_in_each_type() -> Result<()> {
    multiplies(|x| x, |x| x)?;
    multiplies(bf16::from_f32, bf16::to_f32)?;
    multiplies(f16::from_f32, f16::to_f32)
}

/// The input and the output start this many elements into their buffers, though their rows are a
/// multiple of 16 bytes long. What lies around the output must stay as it was.
fn with_offsets(from: usize, to: usize) -> Result<()> {
    let (device, a) = (Device::open()?, whole(8, 8));
    let (mut input, mut output) = (device.zeros(68)?, device.upload(&[99.0; 68])?);
    device.write(a.as_slice().unwrap(), &mut input.rows_mut(from..from + 64))?;
    let input = input.rows(from..from + 64);
    let mut check =
        |work: &dyn Fn(&Matrix, &mut Matrix) -> Result<()>, expected: Array2<f32>| -> Result<()> {
            work(&input.reshape([8, 8])?, &mut output.rows_mut(to..to + 64).reshape_mut([8, 8])?)?;
            let whole = [vec![99.0; to], Vec::from_iter(expected), vec![99.0; 4 - to]].concat();
            let errors = output.download()? - Array1::from(whole);
            assert!(errors.iter().all(|error| error.abs() < 1e-5), "from {from} to {to}: {errors}");
            Ok(())
        };
    check(&|a, c| ops::matmul(&device, a, a, c), a.dot(&a))?;
    check(&|a, c| ops::add(&device, a, a, c), &a + &a)?;
    check(&|a, c| ops::transpose(&device, a, c), a.t().into_owned())?;
    check(&|a, c| ops::brighten(&device, a, c), &a * 2.0)?;
    let totals = a.exp().sum_axis(Axis(1)).insert_axis(Axis(1));
    check(&|a, c| ops::softmax(&device, a, c), a.exp() / totals)?;
    let sums = Array2::from_shape_fn((8, 8), |(i, j)| a.iter().take(8 * i + j + 1).sum());
    check(&|a, c| ops::scan(&device, &a.reshape(64)?, &mut c.reshape_mut(64)?), sums)?;

    ops::sum(&device, &input, &mut output.rows_mut(to..=to))?;
    assert_eq!(output.to_vec()?[to], a.sum());
    let (bytes, mut counts) =
        (device.upload(b"xyz abracadabra, abracadabra")?, device.upload(&[9; 260])?);
    ops::histogram(&device, &bytes.rows(from..), &mut counts.rows_mut(to..to + 256))?;
    let counts = counts.rows(to..to + 256).to_vec()?;
    assert_eq!((counts[usize::from(b'a')], counts.iter().sum()), (10, 28 - from as u64));
    Ok(())
}

#[test]
fn views_may_start_anywhere() -> Result<()> {
    (0..16).try_for_each(|both| with_offsets(both / 4, both % 4))
}

#[test]
fn softmax_goes_along_the_last_axis_of_a_batch() -> Result<()> {
    let device = Device::open()?;
    let a = Array3::from_shape_fn((3, 3, 5), |(b, i, j)| (b * j) as f32 - i as f32 * 50.0);
    let (input, mut output) = (device.upload(&a)?, device.zeros(a.raw_dim())?);
    ops::softmax(&device, &input.rows(1..), &mut output.rows_mut(1..))?;
    let powers = a.mapv(|x| f64::from(x).exp());
    let mut expected = &powers / &powers.sum_axis(Axis(2)).insert_axis(Axis(2));
    expected.index_axis_mut(Axis(0), 0).fill(0.0);
    let errors = output.download()?.mapv(f64::from) - expected;
    assert!(errors.iter().all(|error| error.abs() < 1e-5), "{errors}");
    Ok(())
}

/// One key of each head fits every query far better than the rest, so a result is one row of V.
#[test]
fn attention_finds_the_peak_of_each_group_under_either_mask() -> Result<()> {
    let device = Device::open()?;
    let (keys, peak) = (150, |batch: usize, kv_head: usize| 100 + 20 * batch + kv_head);
    let k =
        Array4::from_shape_fn((2, 2, keys, 5), |(b, h, j, _)| f32::from(j == peak(b, h)) * 99.0);
    let v = Array4::from_shape_fn(k.dim(), |(b, h, j, c)| (1000 * (2 * b + h) + j + c) as f32);
    let (k, v) = (device.upload(&k)?, device.upload(&v)?);
    for (queries, mask) in [(1, Mask::Causal), (70, Mask::None), (160, Mask::Causal)] {
        let q = device.upload(&Array4::from_elem((2, 6, queries, 5), 99.0))?;
        let mut out = device.uninit(q.raw_dim())?;
        ops::attention(&device, &q, &k, &v, mask, &mut out)?;
        for ((b, h, i, c), &found) in out.download()?.indexed_iter() {
            let seen =
                if mask == Mask::Causal { (keys + i + 1).saturating_sub(queries) } else { keys };
            let first = (1000 * (2 * b + h / 3) + c) as f32;
            let expected = match seen {
                0 => 0.0,
                _ if seen > peak(b, h / 3) => first + peak(b, h / 3) as f32,
                _ => first + (seen - 1) as f32 / 2.0,
            };
            assert!((found - expected).abs() < 0.01, "{:?}: {found}, not {expected}", (b, h, i, c));
        }
    }
    Ok(())
}

#[test]
fn attention_says_why_its_arrays_do_not_go_together() -> Result<()> {
    let device = Device::open()?;
    for (q, k, words) in [
        ([1, 3, 2, 4], [1, 2, 2, 4], "3 heads of Q cannot share 2"),
        ([2, 1, 2, 4], [1, 1, 2, 4], "their batches differ"),
        ([1, 1, 2, 4], [1, 1, 2, 5], "their head sizes"),
        ([1, 1, 2, 129], [1, 1, 2, 129], "at most 128"),
    ] {
        let (mut out, q, k) = (device.uninit(q)?, device.zeros::<f32, _>(q)?, device.zeros(k)?);
        let refusal = ops::attention(&device, &q, &k, &k, Mask::None, &mut out).unwrap_err();
        assert!(refusal.to_string().contains(words), "{refusal}");
    }
    Ok(())
}

#[test]
fn a_graph_of_operations_starts_afresh_at_each_replay() -> Result<()> {
    let device = Device::open()?;
    let (mut a, mut total) = (device.zeros([40, 40])?, device.uninit(())?);
    let graph = device.record(|stream| {
        let (mut square, mut sums) = (stream.uninit([40, 40])?, stream.uninit(1600)?);
        ops::matmul(stream, &a, &a, &mut square)?;
        ops::scan(stream, &square.reshape(1600)?, &mut sums)?;
        ops::sum(stream, &sums.rows(1599..), &mut total)
    })?;
    for values in [whole(40, 40), whole(40, 40) + 1.0] {
        device.write(&values, &mut a)?;
        device.replay(&graph)?;
        assert_eq!(total.download()?[()], values.dot(&values).sum());
    }
    Ok(())
}

#[test]
fn shapes_that_do_not_go_together_are_both_named() -> Result<()> {
    let device = Device::open()?;
    let (a, b) = (device.zeros::<f32, _>([2, 3])?, device.zeros([3, 4])?);
    let mut c = device.upload(&array![[5.0, 6.0], [7.0, 8.0]])?;
    let refusals = [
        (ops::matmul(&device, &a, &a, &mut c), "A has 3 columns, and B has 2 rows"),
        (
            ops::matmul(&device, &a, &b, &mut c),
            "is 2x2, and should be 2x4, since A is 2x3 and B is 3x4",
        ),
        (ops::add(&device, &a, &b, &mut c), "2x3 and 3x4"),
        (ops::add(&device, &a, &a, &mut c), "is 2x2, and should be 2x3"),
        (ops::transpose(&device, &a, &mut c), "is 2x2, and should be 3x2"),
        (ops::softmax(&device, &a, &mut c), "is 2x2, and should be 2x3"),
        (ops::sum(&device, &a, &mut c), "is 4, and should be 1"),
    ];
    for (result, words) in refusals {
        let message = result.unwrap_err().to_string();
        assert!(message.contains(words), "{message}");
    }
    assert_eq!(c.to_vec()?, [5.0, 6.0, 7.0, 8.0]);
    Ok(())
}

#[test]
fn empty_inputs_give_zeros_or_nothing() -> Result<()> {
    let device = Device::open()?;
    let (a, mut b, mut total) =
        (device.zeros([3, 0])?, device.zeros([3, 0])?, device.upload(&[7.0])?);
    ops::softmax(&device, &a, &mut b)?;
    ops::add(&device, &a, &a, &mut b)?;
    ops::brighten(&device, &a, &mut b)?;
    ops::transpose(&device, &a, &mut b.reshape_mut([0, 3])?)?;
    ops::scan(&device, &a.at(0), &mut b.at_mut(0))?;
    ops::sum(&device, &a, &mut total)?;
    assert_eq!(total.to_vec()?, [0.0]);
    Ok(())
}
