//! What a report calls a kernel.

use warplab_ptx::names::source_path;

/// A library's templates can have names of a thousand letters.
const LONGEST: usize = 60;

/// `add<16>(float*, int)`
fn full(symbol: &str) -> String {
    source_path(symbol).trim_start_matches("void ").replace("(anonymous namespace)::", "")
}

/// `add` for `_Z3addPfi`.
pub fn short(symbol: &str) -> String {
    let full = full(symbol);
    let path = full.split(['(', '<', '[']).next().unwrap_or_default();
    path.rsplit([' ', ':']).find(|name| !name.is_empty()).unwrap_or(&full).to_owned()
}

/// Tells a kernel from its `namesakes`, such as the other instances of its template. They are
/// symbols with one short name, its own among them.
pub fn among(symbol: &str, namesakes: &[String]) -> String {
    let own = full(symbol);
    if namesakes.len() == 1 {
        short(symbol)
    } else if own.len() <= LONGEST && namesakes.iter().filter(|it| full(it) == own).count() == 1 {
        own
    } else {
        format!(
            "{} #{}",
            short(symbol),
            namesakes.iter().take_while(|it| *it != symbol).count() + 1
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn namesakes_are_told_apart() {
        let names = |symbols: &[&str]| -> Vec<String> {
            let symbols: Vec<_> = symbols.iter().map(|it| it.to_string()).collect();
            symbols.iter().map(|it| among(it, &symbols)).collect()
        };
        assert_eq!(names(&["_ZN12_GLOBAL__N_13addILi16EEEvPf"]), ["add"]);
        assert_eq!(names(&["_Z3addILi8EEvPf", "_Z3addPi"]), ["add<8>(float*)", "add(int*)"]);
        assert_eq!(names(&["_Z3addPf", "_ZN12_GLOBAL__N_13addEPf"]), ["add #1", "add #2"]);
        let long = format!("_Z3add{}", "d".repeat(9));
        assert_eq!(names(&["_Z3addPi", &long]), ["add(int*)", "add #2"]);
    }
}
