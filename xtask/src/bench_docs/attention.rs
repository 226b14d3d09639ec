//! The figures of attention and of GPT-2, which has a kept run of its own.

use anyhow::{Context, Result};
use serde::Deserialize;

use super::tables::{TYPES, code, errors, geometric_mean, race, ranked, size, table, time};
use super::{Row, Run};

const USUAL: &str = "attention-usual";
const DRAWN: &str = "attention-drawn";

/// What tests/peers/gpt2.py prints.
#[derive(Deserialize)]
pub struct Gpt2 {
    rows: Vec<Gpt2Row>,
}

#[derive(Deserialize)]
struct Gpt2Row {
    #[serde(rename = "type")]
    element: String,
    tokens_a_second: f64,
    peer_tokens_a_second: f64,
}

impl Gpt2Row {
    fn speedup(&self) -> f64 {
        self.tokens_a_second / self.peer_tokens_a_second
    }
}

pub fn gpt2(run: &Gpt2) -> String {
    let rows = run.rows.iter().map(|row| {
        let rates = [row.tokens_a_second, row.peer_tokens_a_second].map(|it| format!("{it:.0}"));
        [vec![row.element.clone()], rates.into(), vec![format!("{:.2}", row.speedup())]].concat()
    });
    table("weights | tokens a second | `torch.compile` under a graph | ours over its", rows)
}

pub fn headline(run: &Run, gpt2: &Gpt2) -> String {
    let rows = TYPES.map(|element| {
        let [usual, drawn] = [USUAL, DRAWN].map(|set| in_set(run, element, set));
        let least = usual[0].speedup().min(drawn[0].speedup());
        let ratios = [geometric_mean(&usual), geometric_mean(&drawn), least];
        [vec![element.to_owned()], ratios.map(|ratio| format!("{ratio:.2}")).into()].concat()
    });
    let headings =
        "`attention`'s speed over PyTorch's | six usual shapes | drawn shapes | the worst shape";
    let rates = gpt2.rows.iter().map(|row| {
        let Gpt2Row { element, tokens_a_second, .. } = row;
        format!(
            "{tokens_a_second:.0} tokens a second in {element} ({:.2} times `torch.compile`)",
            row.speedup()
        )
    });
    format!("{}\nGPT-2 makes {}.\n", table(headings, rows), Vec::from_iter(rates).join(", and "))
}

/// From the greatest loss to the greatest gain.
fn in_set<'a>(run: &'a Run, element: &str, set: &str) -> Vec<&'a Row> {
    ranked(run.rows.iter().filter(|row| row.element == element && row.set.as_deref() == Some(set)))
}

pub fn sets(run: &Run) -> String {
    let groups = TYPES.into_iter().flat_map(|element| [(element, USUAL), (element, DRAWN)]);
    let rows = groups.map(|(element, set)| {
        let rows = in_set(run, element, set);
        // Under a mask, the two sides sample queries that see unlike counts of keys.
        let unmasked = rows.iter().filter(|row| !row.causal);
        let most_error = unmasked.map(|row| row.error / row.peer_error).fold(0.0, f64::max);
        let ratios = [geometric_mean(&rows), rows[rows.len() - 1].speedup(), rows[0].speedup()];
        let last = vec![size(rows[0]), format!("{most_error:.2}")];
        [vec![element.into(), code(set)], ratios.map(|ratio| format!("{ratio:.2}")).into(), last]
            .concat()
    });
    table(
        "type | set | geometric mean | most | least | which is | our error over its with no mask, at most",
        rows,
    )
}

pub fn usual(run: &Run) -> String {
    let rows = run.rows.iter().filter(|row| row.set.as_deref() == Some(USUAL));
    let rows = rows.filter(|row| row.element != "f16").map(|row| {
        [vec![size(row), row.element.clone(), row.peer.clone()], race(row), errors(row)].concat()
    });
    table("size | type | its kernel | time | PyTorch | PyTorch over ours | error | its error", rows)
}

pub fn against_flash(run: &Run) -> String {
    let rows = run.flash_rows.iter().filter(|row| row.element == "bf16");
    let rows = rows.map(|row| [vec![size(row)], race(row)].concat());
    table("size | `attention-wgmma` | FlashAttention-2 | its time over ours", rows)
}

/// The course's kernels, and then the tuned one at their shape.
pub fn steps(run: &Run) -> Result<String> {
    let course: Vec<_> =
        run.rows.iter().filter(|row| row.kernel.starts_with("attention-")).collect();
    let first = course.first().context("the run has none of the course's kernels")?;
    let tuned = run.row("attention", &first.element, &first.shape)?;
    let rows = course.iter().chain([&tuned]).map(|row| {
        let extra = format!("{:.0}", row.extra_bytes as f64 / f64::from(1 << 20));
        vec![
            code(&row.chosen),
            time(row.seconds, row.spread),
            extra,
            format!("{:.1}%", 100.0 * row.speedup()),
        ]
    });
    let headings = format!(
        "{} in {}, on an H100 | time | extra MiB | of PyTorch's speed",
        size(first),
        first.element
    );
    Ok(table(&headings, rows))
}
