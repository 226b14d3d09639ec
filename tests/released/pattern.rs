//! Patterns for JSON, which say what has to stay and leave room for what may be added.

use serde_json::{Value, json};

/// An object needs the pattern's fields, and may have more. Anything else has to be equal, but for
/// the words in angle brackets. The error names the first place that differs.
pub fn compare(pattern: &Value, value: &Value) -> Result<(), String> {
    let fits = match (pattern, value) {
        (Value::Object(fields), Value::Object(object)) => {
            return fields.iter().try_for_each(|(name, pattern)| {
                let value = object.get(name).ok_or(format!(".{name} is missing"))?;
                compare(pattern, value).map_err(|difference| format!(".{name}{difference}"))
            });
        }
        (Value::Array(patterns), Value::Array(list)) => return compare_lists(patterns, list),
        (Value::String(word), _) => match word.as_str() {
            "<any>" => true,
            "<bool>" => value.is_boolean(),
            "<count>" => value.is_u64(),
            "<number>" => value.is_number(),
            "<text>" => value.is_string(),
            "<xyz>" => return compare(&json!(["<count>", "<count>", "<count>"]), value),
            _ => pattern == value,
        },
        _ => pattern == value,
    };
    fits.then_some(()).ok_or_else(|| format!(" is {value}, and should be {pattern}"))
}

/// `["<each>", P]` is one item or more, all like P. `["<among>", P, Q]` has items like P and Q.
fn compare_lists(patterns: &[Value], list: &[Value]) -> Result<(), String> {
    let item = |pattern, index: usize| {
        compare(pattern, &list[index]).map_err(|difference| format!("[{index}]{difference}"))
    };
    match patterns {
        [word, pattern] if word == "<each>" && !list.is_empty() => {
            (0..list.len()).try_for_each(|index| item(pattern, index))
        }
        [word, wanted @ ..] if word == "<among>" => wanted.iter().try_for_each(|pattern| {
            let found = list.iter().any(|value| compare(pattern, value).is_ok());
            found.then_some(()).ok_or_else(|| format!(" has nothing like {pattern}"))
        }),
        _ if patterns.len() == list.len() => {
            (0..list.len()).try_for_each(|index| item(&patterns[index], index))
        }
        _ => Err(format!(" has {} items, and should be {}", list.len(), json!(patterns))),
    }
}

#[test]
fn a_pattern_allows_additions_and_nothing_else() {
    let pattern = json!({"n": "<count>", "all": ["<each>", "<text>"], "some": ["<among>", [1]]});
    let sound = json!({"n": 1, "all": ["a", "b"], "some": [[0], [1]], "new": true});
    assert_eq!(compare(&pattern, &sound), Ok(()));
    for (field, value) in [
        ("n", json!("1")),
        ("n", json!(1.5)),
        ("all", json!([])),
        ("all", json!(["a", null])),
        ("some", json!([[0], [1, 1]])),
    ] {
        let mut changed = sound.clone();
        changed[field] = value;
        assert!(compare(&pattern, &changed).is_err(), "{changed}");
    }
    assert_eq!(compare(&json!({"n": "<any>"}), &json!({})), Err(".n is missing".into()));
}
