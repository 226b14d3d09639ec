//! The tests of that crate.

#![forbid(unsafe_code)]

use mine::launches::{of_a_matrix, of_a_tree, of_columns, of_two_vectors};
use mine::tensors::{append, pitched, reverse, row_sums};
use mine::*;
use warplab_runtime::ndarray::{Array2, Array3, Array4, array};
use warplab_runtime::{Device, Result, bf16, f16};

#[track_caller]
fn refusal(result: Result<()>) -> String {
    result.unwrap_err().to_string()
}

#[test]
fn a_struct_has_one_layout_on_both_sides() -> Result<()> {
    let device = Device::open()?;
    let particle = |x| Particle { position: [x, 2.0 * x, -x], mass: 5.0 };
    let mut particles = device.upload(&[particle(0.0), particle(1.0)])?;
    let step = Step { shift: [1.0, 2.0, -1.0], times: 3 };
    advance(&device, step, true, &mut particles)?;
    advance(&device, Step { times: 1, ..step }, false, &mut particles)?;
    assert_eq!(particles.to_vec()?, [particle(2.0), particle(3.0)]);
    Ok(())
}

#[test]
fn sizes_come_from_buffers_and_views_of_any_shape() -> Result<()> {
    let device = Device::open()?;
    let (x, mut y) = (device.upload(&array![[1.0, 2.0], [3.0, 4.0]])?, device.zeros(6)?);
    axpy(&device, 2.0, &x, &mut y.rows_mut(1..5))?;
    axpy(&device.stream()?, -1.0, &x.at(1), &mut y.rows_mut(4..))?;
    assert_eq!(y.to_vec()?, [0.0, 2.0, 4.0, 6.0, 5.0, -4.0]);

    let (a, mut out) = (device.upload(&[1, 4, 9])?, device.uninit(2)?);
    differences(&device, &a, &mut out)?;
    assert_eq!(out.to_vec()?, [3, 5]);

    let (a, mut sums) = (device.upload(&[1; 130])?, device.uninit(3)?);
    block_sums(&device, &a, &mut sums)?;
    assert_eq!(sums.to_vec()?, [64, 64, 2]);
    Ok(())
}

#[test]
fn each_instance_of_a_generic_kernel_has_a_launcher() -> Result<()> {
    let device = Device::open()?;
    let batch = Array3::from_shape_fn((2, 19, 9), |(n, i, j)| (200 * n + 9 * i + j) as f32);
    let (a, mut b) = (device.upload(&batch)?, device.uninit([2, 9, 19])?);
    (0..2).try_for_each(|n| transpose(&device, &a.at(n), &mut b.at_mut(n)))?;
    assert_eq!(b.download()?, batch.permuted_axes([0, 2, 1]));

    let halves = Array2::from_shape_fn((3, 40), |(i, j)| bf16::from_f32((40 * i + j) as f32));
    let (a, mut b) = (device.upload(&halves)?, device.uninit([40, 3])?);
    transpose_halves(&device, &a, &mut b)?;
    assert_eq!(b.download()?, halves.t());
    Ok(())
}

#[test]
fn the_grid_covers_every_output_unless_it_is_given() -> Result<()> {
    let device = Device::open()?;
    let mut matrix = device.zeros([17, 40])?;
    of_a_matrix(&device, &mut matrix)?;
    assert_eq!(matrix.download()?[(16, 39)], [16, 8, 3, 3]);
    of_a_matrix(device.block([4, 2]), &mut matrix)?;
    assert_eq!(matrix.download()?[(16, 39)], [4, 2, 10, 9]);

    let mut a = device.zeros(10)?;
    for (len, blocks) in [(0, 4), (1025, 5)] {
        of_two_vectors(&device, &mut a, &mut device.zeros(len)?, 3)?;
        assert_eq!(a.to_vec()?, [[256, blocks]; 10]);
    }

    let mut out = device.zeros(17)?;
    let on = device.block(4);
    for (on, blocks) in [(on, 3), (on.grid(2), 2), (on.threads(21), 6)] {
        of_columns(on, &mut out)?;
        assert_eq!(out.to_vec()?, [blocks; 17]);
    }
    Ok(())
}

#[test]
fn a_tensors_grid_follows_from_its_window_and_its_owners() -> Result<()> {
    let device = Device::open()?;
    let pair = |n: usize| [f16::from_f32(n as f32), f16::ZERO];
    let key = device.upload(&Array3::from_shape_fn((2, 3, 20), |(b, h, d)| pair(9 * b + h + d)))?;
    let mut cache = device.zeros([2, 3, 40, 20])?;
    append(&device, &key, &mut cache, 33)?;
    let expected = |(b, h, n, d)| pair(if n == 33 { 2 * (9 * b + h + d) } else { 0 });
    assert_eq!(cache.download()?, Array4::from_shape_fn((2, 3, 40, 20), expected));

    let (a, mut sums) = (Array2::from_shape_fn((19, 70), |(i, _)| i as u32), device.uninit(19)?);
    row_sums(&device, &device.upload(&a)?, &mut sums)?;
    assert_eq!(sums.download()?, 70 * &a.column(0));

    let mut out = device.zeros(29)?;
    pitched(&device, &mut out, 3, 10)?;
    assert_eq!(out.to_vec()?[18..21], [[3, 2], [0, 0], [3, 2]]);

    for (result, words) in [
        (append(&device, &key, &mut cache, 40), "the window 40..41 along axis 2 of `cache`"),
        (append(&device, &key, &mut cache, usize::MAX), "overflows"),
        (append(&device, &key, &mut device.zeros([2, 4, 1, 20])?, 0), "3 elements along axis 1"),
        (row_sums(&device, &device.zeros([2, 2])?, &mut sums), "`sums.len()` = 19 rows"),
        (pitched(&device, &mut out, 3, 11), "which takes 31 elements"),
        (pitched(&device, &mut out, 3, 8), "each stride has to step over"),
        (pitched(&device, &mut out, 3, usize::MAX), "which overflows"),
    ] {
        let said = refusal(result);
        assert!(said.contains(words), "{said}");
    }
    Ok(())
}

#[test]
fn large_arrays_bring_their_memory_and_each_launch_may_scatter_anew() -> Result<()> {
    let device = Device::open()?;
    let bytes = Vec::from_iter((0..512).map(|n| (n / 3) as u8));
    let (a, mut b) = (device.upload(&bytes)?, device.uninit(512)?);
    (0..2).try_for_each(|_| reverse(device.threads(512), &a, &mut b))?;
    assert!(b.to_vec()?.iter().eq(bytes.iter().rev()));
    Ok(())
}

#[test]
fn nothing_is_launched_for_an_empty_output() -> Result<()> {
    let device = Device::open()?;
    let profile = device.profile(|stream| {
        of_a_matrix(stream, &mut device.zeros([0, 5])?)?;
        of_two_vectors(stream, &mut device.zeros(0)?, &mut device.zeros(0)?, 0)?;
        histogram(stream.threads(0), &device.zeros(0)?, &mut device.zeros(4)?)?;
        of_a_matrix(stream, &mut device.zeros([1, 5])?)
    })?;
    assert_eq!(profile.launches.len(), 1);
    Ok(())
}

#[test]
fn launchers_can_be_recorded() -> Result<()> {
    let device = Device::open()?;
    let (mut values, mut bins) = (device.upload(&[0, 2, 2])?, device.zeros(3)?);
    let graph = device.record(|stream| histogram(stream.threads(3), &values, &mut bins))?;
    device.replay(&graph)?;
    device.write(&[1, 1, 2], &mut values)?;
    device.replay(&graph)?;
    assert_eq!(bins.to_vec()?, [1, 2, 3]);
    Ok(())
}

#[test]
fn a_mismatch_names_both_sides() -> Result<()> {
    let device = Device::open()?;
    assert_eq!(
        refusal(transpose(&device, &device.zeros([2, 3])?, &mut device.zeros([3, 4])?)),
        "`b` is 3x4, but `transpose` needs `b` to have `rows` = 2 columns, since `a` is 2x3"
    );
    assert_eq!(
        refusal(differences(&device, &device.zeros(5)?, &mut device.zeros(5)?)),
        "`out` has 5 elements, but `differences` needs `out` to have `a.len() - 1` = 4 elements, \
         since `a` has 5 elements"
    );
    Ok(())
}

#[test]
fn what_cannot_be_launched_is_an_error() -> Result<()> {
    let device = Device::open()?;
    let mut out = device.zeros(4)?;
    for (result, words) in [
        (differences(&device, &device.zeros(0)?, &mut device.zeros(0)?), "`a.len() - 1` in the"),
        (axpy(&device, 1.0, &device.zeros(256)?, &mut device.zeros(256)?), "`n: u8`"),
        (of_two_vectors(&device, &mut device.zeros(1)?, &mut device.zeros(1)?, 0), "`tile` = 0"),
        (histogram(&device, &device.zeros(1)?, &mut device.zeros(1)?), "device.threads(n)"),
        (of_a_tree(&device, &mut out, 2), "`(1 << depth) - 1` = 3 elements"),
        (of_a_tree(&device, &mut out, 64), "overflows"),
        (of_columns(&device, &mut out), "of_columns(device.block(32), ...)"),
        (of_columns(device.block(0), &mut out), "cannot have 0 threads"),
        (of_columns(device.block(1).grid(1 << 40), &mut out), "a grid cannot have"),
        (block_sums(device.block(32), &device.zeros(1)?, &mut device.zeros(1)?), "blocks of 64"),
    ] {
        let said = refusal(result);
        assert!(said.contains(words), "{said}");
    }
    Ok(())
}

#[test]
fn a_fault_quotes_its_line_and_names_its_buffer() -> Result<()> {
    let device = Device::simulator();
    let said = refusal(axpy(&device, 1.0, &device.uninit(2)?, &mut device.zeros(2)?));
    assert!(said.contains("x[0]") && said.contains("*y += a * x[i]"), "{said}");
    Ok(())
}

/// rust-cuda's PTX has no checks in any profile.
#[test]
fn kernels_have_the_checks_of_their_profile() -> Result<()> {
    let has_checks = cfg!(debug_assertions) && option_env!("WARPLAB_PTX").is_none();
    let device = Device::simulator();
    let overflowed = differences(&device, &device.upload(&[i32::MIN, 1])?, &mut device.zeros(1)?);
    let asserted = histogram(device.threads(1), &device.upload(&[13])?, &mut device.zeros(14)?);
    for (result, words) in [(overflowed, "subtract with overflow"), (asserted, "unlucky")] {
        assert_eq!(result.is_err_and(|error| error.to_string().contains(words)), has_checks);
    }
    Ok(())
}
