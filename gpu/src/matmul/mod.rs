//! C = A × B, where A is rows × inner, B is inner × cols, and all three are row-major:
//! `c[i][j]` is the sum over r of `a[i][r] * b[r][j]`.

#[cfg(feature = "teaching")]
pub mod atomic;
#[cfg(feature = "teaching")]
pub mod naive;
#[cfg(feature = "teaching")]
pub mod tiled;
