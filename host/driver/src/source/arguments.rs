//! Finds a launch's arguments in the source, and the type of each scalar where that is plain to see.

/// What the source shows of a launch's arguments.
#[derive(Clone, Debug, PartialEq)]
pub struct Written {
    /// None for each whose type is not known to be a number's.
    pub scalars: Vec<Option<Scalar>>,
    /// Whether there are surely no others.
    pub is_complete: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Scalar {
    pub text: String,
    pub type_name: &'static str,
    pub is_float: bool,
    pub bytes: usize,
    /// For a Rust variable that holds a bare literal, and may have been given another type by its
    /// other uses: the bytes that it has if it was not.
    pub guessed_from: Option<Vec<u8>>,
}

/// Rust's and C's: the name, whether it is a float, and its size.
const TYPES: &[(&str, bool, usize)] = &[
    ("f32", true, 4),
    ("f64", true, 8),
    ("i32", false, 4),
    ("u32", false, 4),
    ("i64", false, 8),
    ("u64", false, 8),
    ("isize", false, 8),
    ("usize", false, 8),
    ("float", true, 4),
    ("double", true, 8),
    ("size_t", false, 8),
    ("long", false, 8),
    ("int", false, 4),
    ("unsigned", false, 4),
];
/// How many lines a launch may take up.
const MOST_LINES: usize = 64;

/// `before` are the lines before the launch's own, and `lines` those from it on.
pub fn find(before: &[String], lines: &[String], is_rust: bool) -> Option<Written> {
    let code = |lines: &[String]| -> String {
        lines.iter().filter_map(|line| line.split("//").next()).collect::<Vec<_>>().join(" ")
    };
    let from_here = code(&lines[..lines.len().min(MOST_LINES)]);
    // Only the function that the launch is in can say what its variables are.
    let starts_function = |line: &String| match is_rust {
        true => line.split(['(', '<']).next().is_some_and(|it| it.split(' ').any(|it| it == "fn")),
        false => line.starts_with(char::is_alphabetic) && line.contains('('),
    };
    let function = code(&before[before.iter().rposition(starts_function).unwrap_or(0)..]);
    let (arguments, is_complete) = if lines[0].contains("launch!") {
        let list = from_here.split_once("launch!")?.1.split_once(">>>")?.1;
        (split(list.trim_start().strip_prefix('(')?)?, true)
    } else if is_rust {
        // cudarc's builder. Branches and loops may add more, or fewer.
        let all = format!("{function} {}", from_here.split_once(".launch(")?.0);
        let calls = all.rsplit_once("launch_builder")?.1;
        (!calls.contains("if ") && !calls.contains("for ")).then_some(())?;
        (calls.split(".arg(").skip(1).map(|it| split(it)?.pop()).collect::<Option<_>>()?, false)
    } else {
        // C's `void *arguments[] = {&a, &n};`
        let (declared, list) = function.rsplit_once("] = {")?;
        declared.rsplit([';', '{', '}']).next()?.contains("void").then_some(())?;
        let array = declared.rsplit_once('[')?.0.rsplit(['*', ' ']).next()?;
        words(from_here.split(';').next()?).any(|word| word == array).then_some(())?;
        (split(list)?, false)
    };
    let file = format!("{} {}", code(before), code(lines));
    let scalar = |argument: &String| {
        let text = argument.rsplit_once('&').map_or(&**argument, |it| it.1).trim();
        let found = if is_rust { in_rust(text, &function, &file) } else { in_c(text, &function) };
        found.map(|it| Scalar { text: text.to_owned(), ..it })
    };
    Some(Written { scalars: arguments.iter().map(scalar).collect(), is_complete })
}

/// The items up to a list's closing bracket. None for anything in which a comma might not part two.
fn split(list: &str) -> Option<Vec<String>> {
    let (mut depth, mut items) = (0, vec![String::new()]);
    for character in list.chars() {
        match character {
            '<' | '|' | '"' | '\'' | '$' => return None,
            ')' | '}' if depth == 0 => {
                items.pop_if(|last| last.trim().is_empty());
                return Some(items);
            }
            ',' if depth == 0 => items.push(String::new()),
            _ => items.last_mut()?.push(character),
        }
        depth += i32::from("([{".contains(character)) - i32::from(")]}".contains(character));
    }
    None
}

fn is_in_word(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

fn words(code: &str) -> impl DoubleEndedIterator<Item = &str> {
    code.split(|it| !is_in_word(it)).filter(|word| !word.is_empty())
}

fn named(name: &str) -> Option<Scalar> {
    let &(type_name, is_float, bytes) = TYPES.iter().find(|it| it.0 == name)?;
    Some(Scalar { text: String::new(), type_name, is_float, bytes, guessed_from: None })
}

/// Each place where a name stands as a whole word, last first: the code before it, and after.
fn mentions<'a>(code: &'a str, name: &'a str) -> impl Iterator<Item = (&'a str, &'a str)> {
    let around = code.rmatch_indices(name).map(|(at, _)| (&code[..at], &code[at + name.len()..]));
    around.filter(|(before, after)| !before.ends_with(is_in_word) && !after.starts_with(is_in_word))
}

fn in_rust(expression: &str, function: &str, file: &str) -> Option<Scalar> {
    let expression = expression.trim();
    let bare = expression.strip_prefix('(').and_then(|it| it.strip_suffix(')'));
    let expression = bare.filter(|it| !it.starts_with(')')).unwrap_or(expression);
    let is_name = |text: &str| !text.is_empty() && text.chars().all(is_in_word);
    if let Some(cast) = expression.rsplit_once(" as ").and_then(|it| named(it.1)) {
        Some(cast)
    } else if expression.ends_with(".len()") && !expression.contains(' ') {
        named("usize")
    } else if let Some(literal) = literal(expression) {
        Some(Scalar { guessed_from: None, ..literal })
    } else if let Some(operands) = operands(expression) {
        // Rust converts no operand, so one of a sure type decides. Bare literals go along with it.
        let is_bare = |it: &&str| literal(it).is_some_and(|it| it.guessed_from.is_some());
        let (bare, others): (Vec<_>, Vec<_>) = operands.into_iter().partition(is_bare);
        let deciding = if others.is_empty() { bare } else { others };
        deciding
            .iter()
            .find_map(|it| in_rust(it, function, file).filter(|it| it.guessed_from.is_none()))
    } else if expression.split('.').all(is_name) {
        match expression.rsplit_once('.') {
            Some((_, field)) => declared(field, file, |before| {
                let item = before.rsplit_once('{').filter(|it| !it.1.contains('}'));
                item.and_then(|it| it.0.rsplit([';', '}']).next())
                    .is_some_and(|it| words(it).any(|it| it == "struct"))
            }),
            None if expression.contains(char::is_lowercase) => variable(expression, function, file),
            None => declared(expression, file, |before| {
                before.ends_with("const ") || before.ends_with("static ")
            }),
        }
    } else {
        None
    }
}

/// Of plain arithmetic. None if it has no operator, or any bracket around one.
fn operands(expression: &str) -> Option<Vec<&str>> {
    let operands: Vec<_> = expression.split(['+', '-', '*', '/', '%']).map(str::trim).collect();
    let is_whole = |it: &&str| {
        !it.is_empty() && !it.replace("()", "").contains(['(', ')', '[', ']', '{', '}', '|'])
    };
    (operands.len() > 1 && operands.iter().all(is_whole)).then_some(operands)
}

/// The type in `name: type`, if the file has just one such declaration. `is_wanted` sees the code before it.
fn declared(name: &str, file: &str, is_wanted: fn(&str) -> bool) -> Option<Scalar> {
    let mut types = mentions(file, name)
        .filter_map(|(before, after)| after.strip_prefix(':').filter(|_| is_wanted(before)));
    let only = types.next().filter(|_| types.next().is_none())?;
    named(only.split([',', '}', '=']).next()?.trim())
}

/// The last statement that may bind the name has to be a plain `let`, or a parameter.
fn variable(name: &str, function: &str, file: &str) -> Option<Scalar> {
    for (before, after) in mentions(function, name) {
        let statement = before.rsplit([';', '{', '}']).next()?.trim_start();
        let is_bound = statement.contains('|')
            || after.trim_start().starts_with("=>")
            || words(statement).any(|it| ["let", "for", "fn", "const"].contains(&it))
                && !statement.contains('=');
        let is_plain =
            ["let ", "let mut ", "const "].contains(&statement) || statement.contains("fn ");
        match (is_bound, after.split_once([':', '='])) {
            (false, _) => {}
            (true, Some(("", ty))) if is_plain => {
                return named(ty.split([',', ')', '=', ';']).next()?.trim());
            }
            (true, Some((" ", value))) if is_plain => {
                let value = value.split(';').next()?.trim();
                // Other uses of the variable may give bare literals any type.
                let is_open =
                    operands(value).is_some_and(|all| all.iter().all(|it| literal(it).is_some()));
                let earlier = before.strip_suffix(statement).filter(|_| !is_open);
                return literal(value).or_else(|| in_rust(value, earlier?, file));
            }
            _ => return None,
        }
    }
    None
}

fn literal(text: &str) -> Option<Scalar> {
    let digits = text.replace('_', "");
    digits.trim_start_matches('-').starts_with(|it: char| it.is_ascii_digit()).then_some(())?;
    let is_number = |text: &str| text.parse::<f64>().is_ok();
    if let Some(suffix) = TYPES.iter().find(|it| digits.strip_suffix(it.0).is_some_and(is_number)) {
        return named(suffix.0);
    }
    let (name, bytes) = match digits.parse::<i32>() {
        Ok(whole) => ("i32", whole.to_le_bytes().to_vec()),
        Err(_) if digits.parse::<i128>().is_ok() => return None,
        Err(_) => ("f64", digits.parse::<f64>().ok()?.to_le_bytes().to_vec()),
    };
    Some(Scalar { guessed_from: Some(bytes), ..named(name)? })
}

/// The nearest declaration decides: a type, and then the name, with at most other names between.
fn in_c(name: &str, function: &str) -> Option<Scalar> {
    (!name.is_empty() && name.chars().all(is_in_word)).then_some(())?;
    for (before, _) in mentions(function, name) {
        let (before, statement) = (before.trim_end(), before.rsplit([';', '{', '}', '(']).next()?);
        let declaration = match before.chars().last()? {
            ',' if !before.rsplit([';', '{', '}']).next()?.contains('(') => {
                statement.split([',', '=']).next()?
            }
            '*' => return None,
            last if is_in_word(last) => statement.rsplit(',').next()?,
            _ => continue,
        };
        let is_word_of_it = |it: &&(&str, bool, usize)| words(declaration).any(|word| word == it.0);
        let is_narrow = words(declaration).any(|word| ["short", "char"].contains(&word));
        return named(TYPES.iter().find(is_word_of_it).filter(|_| !is_narrow)?.0);
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The launch is on the last line.
    fn types(code: &str, is_rust: bool) -> Option<Vec<&'static str>> {
        let lines: Vec<_> = code.lines().map(str::to_owned).collect();
        let (before, launch) = lines.split_at(lines.len() - 1);
        let scalars = find(before, launch, is_rust)?.scalars.into_iter();
        Some(scalars.map(|it| it.map_or("?", |it| it.type_name)).collect())
    }

    #[test]
    fn arguments_are_counted_only_where_that_is_certain() {
        for (code, count) in [
            ("launch!(f<<<(1, 2), 3, 0, s>>>())?;", Some(0)),
            ("launch!( f<<<1, 3, 0, s>>>( a.as_ptr(), g(1, 2), [3, 4], ) )", Some(3)),
            ("launch!(f<<<1, 3, 0, s>>>(pair::<u8, u8>()))", None),
        ] {
            assert_eq!(types(code, true).map(|it| it.len()), count, "{code}");
        }
    }

    #[test]
    fn a_scalar_has_a_type_only_where_the_source_shows_it() {
        let cust = "fn f(side: u32, k: T) {
            let (a, b) = (1.0, 2); let c = 2.5; let d: f32 = 1.0; let e = 7; let g = v.len();
            for e in 0..n { let h = g; let d = d * 2.0;
            launch!(f<<<1, 1, 0, s>>>(2.5, 1_f32, -3, n as u64, side, k, a, c, d, e, h, x.len() + y))";
        let expected =
            ["f64", "f32", "i32", "u64", "u32", "?", "?", "f64", "f32", "?", "usize", "usize"];
        assert_eq!(types(cust, true).unwrap(), expected);
        let items = "const STEP: f64 = 0.5; struct A { pub rate: f64, n: u32 } struct B { n: u64 }
            fn f(side: u32, rate: T) { let third = 1.0 / 3.0; let x = 2.0; let y = 1e-3;
            launch!(f<<<1, 1, 0, s>>>(STEP, OTHER, a.rate, a.n, 1.0 / 3.0, third, 2.0 * x, 2 * side, g(side + 1), y))";
        let expected = ["f64", "?", "f64", "?", "f64", "?", "?", "u32", "?", "f64"];
        assert_eq!(types(items, true).unwrap(), expected);
        let cudarc = "let n = 4_usize;\nlet mut b = s.launch_builder(&f); b.arg(&mut y).arg(&n);\nb.arg(&0.5).launch(shape)";
        assert_eq!(types(cudarc, true).unwrap(), ["?", "usize", "f64"]);
        let c = "int f(size_t n) {\n double x = 1, y = 2; float *p; unsigned long m; T t; g(x, n);
            void *all[] = {&p, (void *)&y, &n, &m, &t};\n cuLaunchKernel(f, all, 0);";
        assert_eq!(types(c, false).unwrap(), ["?", "double", "size_t", "long", "?"]);
    }
}
