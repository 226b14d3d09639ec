//! The multiply-adds of one value of r.

/// Goes down and up the columns, so that each multiply-add shares an input with the last.
/// The register file cannot deliver three new values at every cycle.
#[inline(always)]
pub fn add_outer_product<const M: usize, const N: usize>(
    sums: &mut [[f32; N]; M],
    column: [f32; M],
    row: [f32; N],
) {
    kit::unrolled!(j in 0..N => {
        for down in 0..M {
            let i = if j % 2 == 0 { down } else { M - 1 - down };
            sums[i][j] += column[i] * row[j];
        }
    });
}
