//! Draws the grid from what the threads of `index` recorded.

use serde_json::json;
use warplab_runtime::raw::Launch;

use super::reply::{ACCENT, BOLD, DIM, Reply, commas, count, dimensions, short_shape};
use super::table::{MOST_IN_JSON, elide};
use crate::ops::shown::ThreadRecord;
use crate::ops::shown::threads_across;
use crate::units::shape_text;

const WARP: usize = 32;
const LINE_WIDTH: usize = 120;
/// A long 1-D block is folded into rows of this many threads.
const FOLD: usize = 16;

/// `records` gives each of `total` threads by its global index.
pub fn print(
    total: usize,
    records: &dyn Fn(usize) -> ThreadRecord,
    extent: &[usize],
    launch: Option<&Launch>,
    reply: &mut Reply,
) {
    let Some(launch) = launch else { return reply.paragraph("There are no threads.") };
    let all = || (0..total).map(records);
    let outside = all().filter(|record| !record.inside).count();
    let digits = all().map(|record| record.global).max().unwrap_or(0).to_string().len();
    let across = threads_across(launch.grid, launch.block);
    let grid = Grid {
        records,
        block: launch.block.map(|side| side as usize),
        across,
        dimensions: dimensions(&across),
        cell_width: digits + if outside > 0 { 2 } else { 0 },
        marks_outside: outside > 0,
    };
    reply.paragraph("Each box is a block, and each number is the global index of a thread.");
    reply.paragraph(if grid.dimensions == 1 { grid.strips() } else { grid.layers() });
    reply.paragraph(grid.formula());
    reply.paragraph(grid.warps(launch));
    let extent = shape_text(&extent[..dimensions(extent).max(grid.dimensions)]);
    reply.paragraph(match outside {
        0 => format!("No thread falls outside the data, whose size is {extent}."),
        _ => format!(
            "The data's size is {extent}, which leaves {} outside it, shown in brackets.",
            count(outside, "thread")
        ),
    });
    reply.set("outside", outside);
    let json = |ThreadRecord { block, thread, global, inside }| json!({"block": block, "thread": thread, "global": global, "inside": inside});
    reply.set("threads", (total <= MOST_IN_JSON).then(|| all().map(json).collect::<Vec<_>>()));
}

struct Grid<'a> {
    records: &'a dyn Fn(usize) -> ThreadRecord,
    block: [usize; 3],
    /// The grid's size in threads.
    across: [usize; 3],
    dimensions: usize,
    cell_width: usize,
    marks_outside: bool,
}

/// A row or a column of a drawing. `None` in its place stands for those left out.
#[derive(Clone, Copy)]
struct Track {
    /// A line is drawn wherever this changes.
    block: usize,
    at: usize,
}

impl Grid<'_> {
    fn record(&self, [x, y, z]: [usize; 3]) -> ThreadRecord {
        (self.records)((z * self.across[1] + y) * self.across[0] + x)
    }

    /// Odd warps have another colour.
    fn cell(&self, position: [usize; 3]) -> String {
        let ThreadRecord { thread, global, inside, .. } = self.record(position);
        let [x, y, z] = thread.map(|at| at as usize);
        let warp = ((z * self.block[1] + y) * self.block[0] + x) / WARP;
        let padding = if self.marks_outside { " " } else { "" };
        let (text, style) = match (inside, warp % 2) {
            (false, _) => (format!("({global})"), DIM),
            (true, 0) => (format!("{global}{padding}"), Default::default()),
            (true, _) => (format!("{global}{padding}"), ACCENT),
        };
        format!("{style}{text:>0$}{style:#}", self.cell_width)
    }

    /// A 1-D grid, as many blocks to a line as fit.
    fn strips(&self) -> String {
        let (size, blocks) = (self.block[0], self.across[0] / self.block[0]);
        let fold = size.min(FOLD);
        let per_strip = (LINE_WIDTH / (fold * (self.cell_width + 1) + 2)).max(1);
        let rows = elide(size.div_ceil(fold), 16).into_iter();
        let rows: Vec<_> = rows.map(|row| row.map(|at| Track { block: 0, at })).collect();
        let strip = |strip: Option<usize>| {
            let Some(strip) = strip else { return "   ...\n".to_owned() };
            let blocks = strip * per_strip..blocks.min((strip + 1) * per_strip);
            let columns: Vec<_> = blocks
                .flat_map(|block| (0..fold).map(move |at| Some(Track { block, at })))
                .collect();
            let cell = |row: Track, column: Track| match row.at * fold + column.at {
                thread if thread < size => self.cell([column.block * size + thread, 0, 0]),
                _ => " ".repeat(self.cell_width),
            };
            let warp = |row: Track, _| {
                let first = row.at * fold;
                (size > WARP && first.is_multiple_of(WARP))
                    .then(|| format!("warp {}", first / WARP))
            };
            self.boxes(&rows, &columns, cell, warp)
        };
        elide(blocks.div_ceil(per_strip), if size > 2 * WARP { 4 } else { 8 })
            .into_iter()
            .map(strip)
            .collect()
    }

    /// A 2-D grid, or each layer of a 3-D one.
    fn layers(&self) -> String {
        let tracks = |axis: usize, most: usize| -> Vec<Option<Track>> {
            let track = |at| Track { block: at / self.block[axis], at };
            elide(self.across[axis], most).into_iter().map(|at| at.map(track)).collect()
        };
        let block_width = self.block[0] * (self.cell_width + 1) + 2;
        let (columns, rows) = (tracks(0, LINE_WIDTH * self.block[0] / block_width), tracks(1, 32));
        let layer = |z: Option<Track>| {
            let Some(z) = z else { return "   ...\n".to_owned() };
            let heading = match self.dimensions {
                3 => format!("{BOLD}z = {} (block.z {}){BOLD:#}\n", z.at, z.block),
                _ => String::new(),
            };
            let cell = |row: Track, column: Track| self.cell([column.at, row.at, z.at]);
            let side =
                |row: Track, is_first: bool| is_first.then(|| format!("block.y {}", row.block));
            heading + &self.boxes(&rows, &columns, cell, side)
        };
        tracks(2, 8).into_iter().map(layer).collect()
    }

    /// With the numbers of a thread that is past the first block and thread wherever it can be.
    fn formula(&self) -> String {
        let position = std::array::from_fn(|axis| {
            let (size, blocks) = (self.block[axis], self.across[axis] / self.block[axis]);
            (blocks / 2) * size + (size - 1).min(3)
        });
        let ThreadRecord { block, thread, global, .. } = self.record(position);
        let used = self.dimensions;
        let mut text = format!(
            "For thread {} of block {}:\n",
            commas(&thread[..used]),
            commas(&block[..used])
        );
        for (axis, name) in ["x", "y", "z"].into_iter().enumerate().take(used) {
            text += &format!(
                "  {name} = block.{name} × block size.{name} + thread.{name} = {} × {} + {} = {}\n",
                block[axis], self.block[axis], thread[axis], position[axis]
            );
        }
        let ([x, y, z], [w, h, _]) = (position, self.across);
        text + &match used {
            1 => format!("  global index = x = {global}"),
            2 => format!(
                "  global index = y × W + x = {y} × {w} + {x} = {global}, in a grid W = {w} threads wide"
            ),
            _ => format!(
                "  global index = (z × H + y) × W + x = ({z} × {h} + {y}) × {w} + {x} = {global}, \
                 in a grid W = {w} threads wide and H = {h} high"
            ),
        }
    }

    fn warps(&self, launch: &Launch) -> String {
        let threads: usize = self.block.iter().product();
        let warps = threads.div_ceil(WARP);
        let mut text = format!(
            "A warp is {WARP} threads of one block, counted along x first. A block of {} is {}",
            short_shape(launch.block),
            count(warps, "warp")
        );
        text += &match warps * WARP - threads {
            0 => ":\n".to_owned(),
            idle => format!(", with {} unused:\n", count(idle, "lane")),
        };
        let [width, height, _] = self.block;
        let thread = |n: usize| {
            commas(&[n % width, n / width % height, n / width / height][..self.dimensions])
        };
        for warp in elide(warps, 8) {
            text += &warp.map_or("  ...\n".to_owned(), |warp| {
                let last = threads.min((warp + 1) * WARP) - 1;
                format!("  warp {warp}: threads {} to {}\n", thread(warp * WARP), thread(last))
            });
        }
        text
    }

    /// Draws cells with a line around each block. `side` may give words for the right of a row,
    /// and is told whether the row is its block's first.
    fn boxes(
        &self,
        rows: &[Option<Track>],
        columns: &[Option<Track>],
        cell: impl Fn(Track, Track) -> String,
        side: impl Fn(Track, bool) -> Option<String>,
    ) -> String {
        let (bands, stacks) = (by_block(rows), by_block(columns));
        let inner = |stack: &[Option<Track>]| stack.len() * (self.cell_width + 1) + 1;
        let rule = |left: &str, middle: &str, right: &str| {
            let spans: Vec<String> = stacks.iter().map(|stack| "─".repeat(inner(stack))).collect();
            format!("{left}{}{right}\n", spans.join(middle))
        };
        let heading = |stack: &Vec<Option<Track>>| {
            let number = stack[0].map_or(0, |track| track.block);
            let long = format!("  block{} {number}", if self.dimensions > 1 { ".x" } else { "" });
            let width = inner(stack) + 1;
            format!("{:<width$}", if long.len() <= width { long } else { format!("  {number}") })
        };
        let mut text =
            format!("{DIM}{}{DIM:#}\n", stacks.iter().map(heading).collect::<String>().trim_end());
        let gap = format!("{:>1$}", "…", self.cell_width);
        for (number, band) in bands.iter().enumerate() {
            text +=
                &if number == 0 { rule("┌", "┬", "┐") } else { rule("├", "┼", "┤") };
            for (place, &row) in band.iter().enumerate() {
                for stack in &stacks {
                    let draw = |&column: &Option<Track>| {
                        row.zip(column).map_or(gap.clone(), |(row, column)| cell(row, column))
                    };
                    text += &format!("│ {} ", stack.iter().map(draw).collect::<Vec<_>>().join(" "));
                }
                let words = row.and_then(|row| side(row, place == 0));
                text +=
                    &words.map_or("│\n".to_owned(), |words| format!("│ {DIM}{words}{DIM:#}\n"));
            }
        }
        text + &rule("└", "┴", "┘")
    }
}

/// A gap stays with the block before it.
fn by_block(tracks: &[Option<Track>]) -> Vec<Vec<Option<Track>>> {
    let mut groups: Vec<Vec<Option<Track>>> = Vec::new();
    for &track in tracks {
        let is_new = |first: Track| track.is_some_and(|track| track.block != first.block);
        match groups.last_mut() {
            Some(group) if !group[0].is_some_and(is_new) => group.push(track),
            _ => groups.push(vec![track]),
        }
    }
    groups
}
