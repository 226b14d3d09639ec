//! Replaces single instructions in a compiler's PTX, and leaves the rest of the text as it is.

/// One that has a line to itself, and no guard.
pub struct Instruction<'a> {
    /// With its modifiers, as in `fma.rn.f32`.
    pub opcode: &'a str,
    /// The result comes first.
    pub operands: Vec<&'a str>,
}

impl<'a> Instruction<'a> {
    pub fn read(line: &'a str) -> Option<Self> {
        let code = line.split("//").next()?.trim().strip_suffix(';')?;
        let (opcode, operands) = code.split_once(char::is_whitespace)?;
        let is_alone = opcode.starts_with(char::is_lowercase) && !code.contains(';');
        is_alone.then(|| Self { opcode, operands: operands.split(',').map(str::trim).collect() })
    }
}

/// `change` is given the lines of each function, and returns new text for some, by their positions.
pub fn replace(ptx: &str, change: impl Fn(&[&str]) -> Vec<(usize, String)>) -> String {
    let (lines, mut out): (Vec<&str>, _) = (ptx.lines().collect(), String::new());
    for function in lines.split_inclusive(|line| *line == "}") {
        let (changes, mut function) = (change(function), function.to_vec());
        for (position, text) in &changes {
            function[*position] = text;
        }
        out.extend(function.into_iter().flat_map(|line| [line, "\n"]));
    }
    out
}
