//! Amounts, as messages give them.

use std::fmt;

/// A shape as it is typed after `--size`: `3x4x5`.
pub fn shape_text(shape: &[impl ToString]) -> String {
    shape.iter().map(ToString::to_string).collect::<Vec<_>>().join("x")
}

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

/// A time to three figures, such as `27.0 ms`.
pub struct Seconds(pub f64);

impl fmt::Display for Seconds {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let units = [("s", 1.0), ("ms", 1e-3)];
        let (name, unit) = units.into_iter().find(|it| self.0 >= it.1).unwrap_or(("µs", 1e-6));
        let value = self.0 / unit;
        write!(f, "{value:.*} {name}", usize::from(value < 100.0) + usize::from(value < 10.0))
    }
}

/// A count with commas, such as `1,048,576`.
pub fn thousands(count: u64) -> String {
    match count / 1000 {
        0 => count.to_string(),
        rest => format!("{},{:03}", thousands(rest), count % 1000),
    }
}

/// `0..count`, or its two ends with `None` between them if there are more than `most`.
pub fn elide(count: usize, most: usize) -> Vec<Option<usize>> {
    if count <= most {
        return (0..count).map(Some).collect();
    }
    let end = most / 2;
    (0..end).map(Some).chain([None]).chain((count - end..count).map(Some)).collect()
}
