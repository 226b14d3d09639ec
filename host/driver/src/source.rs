//! What only the source of a call can tell: a buffer's name, and how many arguments a launch has.

use std::collections::HashMap;
use std::sync::Arc;

use warplab_ptx::Location;
use warplab_sim::ReadSource;

pub struct Source {
    read: Option<ReadSource>,
    files: HashMap<Arc<str>, Vec<String>>,
    /// The line of the latest allocation, and how many it had made just before.
    latest: Option<(Location, usize)>,
}

impl Source {
    pub fn new(read: Option<ReadSource>) -> Self {
        Self { read, files: HashMap::new(), latest: None }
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

    /// How many arguments cust's `launch!` is given on this line. The driver is not told.
    pub fn launch_arguments(&mut self, location: &Location) -> Option<usize> {
        let lines = self.around(location)?.1;
        lines[0].contains("launch!").then_some(())?;
        let code = lines.iter().take(64).filter_map(|line| line.split("//").next());
        count_arguments(&code.collect::<Vec<_>>().join(" "))
    }
}

/// A line of C may make several allocations, which take turns.
fn name_in(line: &str, turn: usize) -> Option<String> {
    let line = line.split("//").next()?;
    let is_part = |c: char| c.is_alphanumeric() || "_.->".contains(c);
    let calls = ["cudaMalloc", "cudaHostAlloc", "cuMemAlloc", "cuMemHostAlloc"];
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

/// None for anything in which a comma might not part two arguments.
fn count_arguments(code: &str) -> Option<usize> {
    let list = code.split_once("launch!")?.1.split_once(">>>")?.1.trim_start().strip_prefix('(')?;
    let (mut depth, mut count, mut is_in_argument) = (0, 0, false);
    for character in list.chars() {
        match character {
            '<' | '|' | '"' | '\'' | '$' => return None,
            ')' if depth == 0 => return Some(count + usize::from(is_in_argument)),
            ',' if depth == 0 => (count, is_in_argument) = (count + 1, false),
            _ => is_in_argument |= !character.is_whitespace(),
        }
        depth += i32::from("([{".contains(character)) - i32::from(")]}".contains(character));
    }
    None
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

    #[test]
    fn arguments_are_counted_only_where_that_is_certain() {
        for (code, count) in [
            ("launch!(f<<<(1, 2), 3, 0, s>>>())?;", Some(0)),
            ("launch!( f<<<1, 3, 0, s>>>( a.as_ptr(), g(1, 2), [3, 4], ) )", Some(3)),
            ("launch!(f<<<1, 3, 0, s>>>(pair::<u8, u8>()))", None),
        ] {
            assert_eq!(count_arguments(code), count, "{code}");
        }
    }
}
