//! What only the source of a call can tell: a buffer's name, and a launch's arguments.

mod arguments;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

pub use arguments::{Scalar, Written};
use warplab_ptx::Location;
use warplab_sim::ReadSource;

pub struct Source {
    read: Option<ReadSource>,
    files: HashMap<Arc<str>, Vec<String>>,
    /// The line of the latest allocation, and how many it had made just before.
    latest: Option<(Location, usize)>,
    launches: BTreeMap<Location, Option<Written>>,
}

impl Source {
    pub fn new(read: Option<ReadSource>) -> Self {
        Self { read, files: HashMap::new(), latest: None, launches: BTreeMap::new() }
    }

    /// The lines before a location, and those from it on.
    fn around(&mut self, location: &Location) -> Option<(&[String], &[String])> {
        let file = location.file.clone()?;
        let lines = self.files.entry(file).or_insert_with_key(|file| {
            let text = self.read.as_ref().and_then(|read| read(file)).unwrap_or_default();
            text.lines().map(str::to_owned).collect()
        });
        let line = (location.line as usize).checked_sub(1).filter(|&line| line < lines.len())?;
        Some(lines.split_at(line))
    }

    /// The variable that an allocation goes into, on the first of these lines or where that returns it.
    pub fn buffer_name(&mut self, frames: &[Location], is_python: bool) -> Option<String> {
        let line = frames.first()?;
        let turn = self.latest.take().filter(|it| it.0.same_line(line)).map_or(0, |it| it.1 + 1);
        self.latest = Some((line.clone(), turn));
        let (before, lines) = self.around(line)?;
        let continued = before.last().filter(|line| line.trim_end().ends_with('='));
        let is_last =
            lines.get(1).is_some_and(|next| next.trim() == "}") && !lines[0].ends_with(';');
        let is_returned = is_last || lines[0].trim_start().starts_with("return ");
        // A Python library may allocate on any line, and for anything.
        if is_python && !["cuda.", "device"].iter().any(|word| lines[0].contains(word)) {
            return None;
        }
        let name = name_in(&lines[0], turn).or_else(|| name_in(continued?, 0));
        name.or_else(|| self.buffer_name(is_returned.then_some(&frames[1..])?, false))
    }

    /// The variable that is registered on this line.
    pub fn registered_name(&mut self, location: &Location) -> Option<String> {
        let arguments =
            self.around(location)?.1[0].split_once("HostRegister")?.1.split_once('(')?.1;
        let name = arguments.split([',', '.']).next()?.trim();
        name.chars().all(|it| it.is_alphanumeric() || it == '_').then(|| name.to_owned())
    }

    /// What the launch on this line is given. The driver is not told.
    pub fn launch_arguments(&mut self, location: &Location) -> Option<Written> {
        if !self.launches.contains_key(location) {
            let is_rust = location.file.as_ref()?.ends_with(".rs");
            let found = self.around(location).and_then(|it| arguments::find(it.0, it.1, is_rust));
            self.launches.insert(location.clone(), found);
        }
        self.launches[location].clone()
    }
}

/// A line of C may make several allocations, which take turns.
fn name_in(line: &str, turn: usize) -> Option<String> {
    let line = line.split("//").next()?;
    let is_part = |c: char| c.is_alphanumeric() || "_.->".contains(c);
    let calls = [
        "cudaMalloc",
        "cudaHostAlloc",
        "cuMemAlloc",
        "cuMemHostAlloc",
        "cuArray",
        "cuMemAddressReserve",
    ];
    let starts = line.match_indices("cu").map(|(start, _)| &line[start..]);
    let found: Vec<_> =
        starts.filter(|rest| calls.iter().any(|call| rest.starts_with(call))).collect();
    let name = match turn
        .checked_rem(found.len())
        .and_then(|turn| found[turn].split(',').next()?.split_once('&'))
    {
        // `cudaMalloc((void **)&name, ...)`
        Some((_, name)) => name.trim_start_matches("mut ").trim_start_matches([' ', '(']),
        // `let mut name: Type = ...`, or Python's `name = ...`
        None if found.is_empty() => {
            let left = line.split_once('=')?.0.split(": ").next()?.trim();
            let name = left.trim_start_matches("let ").trim_start_matches("mut ");
            name.chars().all(is_part).then_some(name)?
        }
        None => return None,
    };
    let name = name.split(|c| !is_part(c)).next()?;
    name.starts_with(char::is_alphabetic).then(|| name.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_buffer_is_named_after_its_variable() {
        for (line, name) in [
            ("  CHECK(cudaMalloc((void **) &d_a, n * sizeof(float)));", Some("d_a")),
            ("cudaError_t e = cudaMallocManaged(&m->cells, 4);", Some("m->cells")),
            ("cudaMalloc(&a, n); cudaMalloc(&b, n);", Some("b")),
            ("    let mut c: DeviceBuffer<f32> = DeviceBuffer::zeroed(n)?;", Some("c")),
            ("    let (a, b) = (x.as_dbuf()?, y.as_dbuf()?);", None),
            ("self.out = cuda.device_array(n, dtype=np.float32)", Some("self.out")),
            ("kernel[1, 32](cuda.to_device(x, stream=s))", None),
        ] {
            assert_eq!(name_in(line, 1).as_deref(), name, "{line}");
        }
    }
}
