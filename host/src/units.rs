//! Amounts, as messages give them.

use std::fmt;

/// A number of bytes, such as `1.50 GiB`.
pub struct Size(pub u64);

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.0.max(1).ilog(1024) {
            0 => write!(f, "{} B", self.0),
            power => {
                let prefix = char::from(b" KMGTPE"[power as usize]);
                write!(f, "{:.2} {prefix}iB", self.0 as f64 / 1024_f64.powi(power as i32))
            }
        }
    }
}

/// Such as `3 hours`, in the largest unit of which there are at least two.
pub fn roughly(seconds: f64) -> String {
    let units =
        [("years", 31_536_000.0), ("weeks", 604_800.0), ("days", 86_400.0), ("hours", 3600.0)];
    let (name, unit) =
        units.into_iter().find(|(_, unit)| seconds >= 1.5 * unit).unwrap_or(("minutes", 60.0));
    format!("{:.0} {name}", (seconds / unit).round())
}
