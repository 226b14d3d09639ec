//! The multiply-adds of one index of K.

/// Goes down and up the columns, so that each multiply-add shares an input with the last.
/// The register file cannot deliver three new values at every cycle.
#[inline(always)]
pub fn add_outer_product<const TM: usize, const TN: usize>(
    acc: &mut [[f32; TN]; TM],
    column: [f32; TM],
    row: [f32; TN],
) {
    kit::unrolled!(j in 0..TN => {
        for down in 0..TM {
            let i = if j % 2 == 0 { down } else { TM - 1 - down };
            acc[i][j] += column[i] * row[j];
        }
    });
}
