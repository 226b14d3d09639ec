//! `--trace`: the arithmetic of a simulated run, as a table.

use std::collections::HashMap;

use serde_json::{Value, json};
use warplab_sim::{ElementValue, MultiplyAdd, Store, Thread, Trace};

use super::reply::{BOLD, Reply, commas, count, dimensions, json_number};
use super::table::table;
use crate::array::subscripts;
use crate::outcome::Outline;
use crate::scalar::Element;

pub fn print(trace: &Trace, outline: &Outline, one_block: bool, reply: &mut Reply) {
    let view = View { outline };
    let ((text, rows), total) = match trace.multiply_adds.is_empty() {
        true => (view.stores(&trace.stores), trace.total_stores),
        false => (view.products(&trace.multiply_adds), trace.total_multiply_adds),
    };
    reply.paragraph(if rows.is_empty() {
        "The trace is empty: nothing was stored."
    } else {
        &text
    });
    if total > rows.len() as u64 {
        let advice = if one_block {
            "try a smaller size"
        } else {
            "pick one block with --only-block X[,Y[,Z]]"
        };
        let cut =
            format!("The trace is cut after {} of {}; {advice}.", rows.len(), count(total, "row"));
        reply.set("trace_note", &cut);
        reply.paragraph(cut);
    }
    reply.set("trace", rows);
    reply.set("trace_total", total);
}

struct View<'a> {
    outline: &'a Outline,
}

impl View<'_> {
    /// Grouped by block, and in a block by step, in the order in which the steps began.
    fn products(&self, products: &[MultiplyAdd]) -> (String, Vec<Value>) {
        let mut began = HashMap::new();
        for product in products {
            let order = began.len();
            began.entry((product.thread.block, self.row_and_column(product.a).1)).or_insert(order);
        }
        let mut sorted: Vec<&MultiplyAdd> = products.iter().collect();
        sorted.sort_by_key(|product| {
            let ((i, r), block) = (self.row_and_column(product.a), product.thread.block);
            (row_major(block), began[&(block, r)], i, self.row_and_column(product.b).1)
        });

        let heading =
            ["block", "thread", "r", "i", "j", "a[i][r]", "b[r][j]", "product", "c[i][j]"];
        let mut rows = vec![heading.map(str::to_owned).to_vec()];
        let (mut groups, mut json) = (Vec::new(), Vec::new());
        for &MultiplyAdd { thread, a, b, product, sum, .. } in sorted {
            let ((i, r), (b_row, j)) = (self.row_and_column(a), self.row_and_column(b));
            let mut row = self.who(thread).to_vec();
            row.extend([r, i, j].map(|index| index.to_string()));
            row.extend([a.value, b.value, product, sum].map(|value| self.number(value, a.buffer)));
            if b_row != r {
                row.push(format!("<- from {}, not row {r}", self.name(b)));
            }
            rows.push(row);
            groups.push((thread.block, r));
            json.push(json!({
                "block": thread.block, "thread": thread.thread, "i": i, "j": j, "r": r, "b_row": b_row,
                "a": json_number(a.value), "b": json_number(b.value),
                "product": json_number(product), "sum": json_number(sum),
            }));
        }
        (grouped(&table(rows, ..9), &groups), json)
    }

    /// Grouped by pass, so that a stride shows.
    fn stores(&self, stores: &[Store]) -> (String, Vec<Value>) {
        let mut sorted: Vec<&Store> = stores.iter().collect();
        sorted.sort_by_key(|store| {
            (store.pass, row_major(store.thread.block), row_major(store.thread.thread))
        });
        // A thread alone would make a group of each row.
        let is_alone = stores.iter().all(|store| store.thread == stores[0].thread);
        let mut rows =
            vec![["block", "thread", "pass", "stored", "from"].map(str::to_owned).to_vec()];
        let (mut groups, mut json) = (Vec::new(), Vec::new());
        for &Store { thread, pass, target, ref sources, more_sources, .. } in sorted {
            let element = |&at: &ElementValue| {
                format!("{} = {}", self.name(at), self.number(at.value, at.buffer))
            };
            let mut from: Vec<String> = sources.iter().map(element).collect();
            from.extend(more_sources.then(|| "...".to_owned()));
            let mut row = self.who(thread).to_vec();
            row.extend([pass.to_string(), element(&target), from.join(", ")]);
            rows.push(row);
            groups.push(if is_alone { 0 } else { pass });

            let (row, column) = self.row_and_column(target);
            let is_vector = self.outline.buffers[target.buffer].shape.len() < 2;
            let (i, j) = if is_vector { (column, None) } else { (row, Some(column)) };
            let source =
                |number: usize| sources.get(number).map(|source| json_number(source.value));
            json.push(json!({
                "block": thread.block, "thread": thread.thread, "i": i, "j": j, "r": pass, "pass": pass,
                "a": source(0), "b": source(1), "sum": json_number(target.value),
                "stored": self.name(target),
                "from": sources.iter().map(|&source| self.name(source)).collect::<Vec<_>>(),
            }));
        }
        (grouped(&table(rows, ..3), &groups), json)
    }

    fn row_and_column(&self, at: ElementValue) -> (usize, usize) {
        let width = self.outline.buffers[at.buffer].shape.last().map_or(1, |&width| width.max(1));
        (at.index / width, at.index % width)
    }

    fn name(&self, at: ElementValue) -> String {
        let buffer = &self.outline.buffers[at.buffer];
        format!("{}{}", buffer.name, subscripts(&buffer.shape, at.index))
    }

    /// With no more digits than the buffer's type has.
    fn number(&self, value: f64, buffer: usize) -> String {
        let text = match self.outline.buffers[buffer].element {
            Some(Element::F32 | Element::F16 | Element::Bf16) => format!("{:?}", value as f32),
            _ => format!("{value:?}"),
        };
        text.strip_suffix(".0").unwrap_or(&text).to_owned()
    }

    /// The block and the thread, each with as many coordinates as the launches have.
    fn who(&self, Thread { block, thread }: Thread) -> [String; 2] {
        let (of_grid, of_block) =
            self.outline.work.launches.iter().fold((1, 1), |(grid, block), launch| {
                (dimensions(&launch.grid).max(grid), dimensions(&launch.block).max(block))
            });
        [commas(&block[..of_grid]), commas(&thread[..of_block])]
    }
}

fn row_major([x, y, z]: [u32; 3]) -> [u32; 3] {
    [z, y, x]
}

/// Puts a blank line between rows of different groups. The table's first line is its heading.
fn grouped<T: PartialEq>(table: &str, groups: &[T]) -> String {
    let mut lines = table.lines();
    let mut text = format!("{BOLD}{}{BOLD:#}\n", lines.next().unwrap_or_default());
    for (number, line) in lines.enumerate() {
        if number > 0 && groups.get(number) != groups.get(number - 1) {
            text.push('\n');
        }
        text += line;
        text.push('\n');
    }
    text
}
