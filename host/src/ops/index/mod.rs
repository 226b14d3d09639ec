//! Each thread records where it is in the grid.

use warplab_ops::ptx;
use warplab_ops::sizes::INDEX_RECORD_WORDS as RECORD_WORDS;
use warplab_runtime::raw::{Arg, Launch, blocks};

use super::kernel::{Flag, Job, Kernel, Method, Needs, Overrides, Shapes};
use super::operation::{Layout, Operation, Problem, Usage, Verdict};
use super::shown::{Shown, ThreadRecord, threads_across};
use crate::array::{Array, Rank};
use crate::error::{Error, Result};
use crate::limits;
use crate::scalar::Element;
use crate::work::Work;

pub const KERNELS: &[&Kernel] = &[&INDEX];

/// Its shape is the extent of the data: threads beyond it record that they are outside.
struct Index;

impl Operation for Index {
    fn usage(&self) -> &'static Usage {
        &Usage {
            name: "index",
            flags: &[],
            inputs: &[],
            rank: Rank::Any,
            results: &["records"],
            parameters: "(records: *mut [u32; 8], width: u32, height: u32, depth: u32)",
            size: ["W[xH[xD]]", "WIDTH, WIDTHxHEIGHT or WIDTHxHEIGHTxDEPTH"],
            examples: &["--grid 3,2 --block 4,2", "--size 10 --block 4"],
        }
    }

    fn shape(&self, sides: &[usize]) -> Option<Vec<usize>> {
        (sides.len() <= 3).then(|| [sides, &[1, 1]].concat()[..3].to_vec())
    }

    fn inputs(&self, _: Element, _: &[usize]) -> Vec<Layout> {
        vec![]
    }

    fn results(&self, element: Element, shape: &[usize]) -> Result<Vec<Layout>> {
        let threads = limits::array_bytes(element, shape)? / element.bytes();
        Ok(vec![Layout::new(element, &[threads, RECORD_WORDS])])
    }

    fn pose(&self, _: Vec<Array>) -> Result<Problem> {
        Ok(example(Overrides::default())?.0)
    }

    /// Works back from each global index to the thread that should have it.
    fn check(&self, problem: &Problem, results: &[Array], launches: &[Launch]) -> Verdict {
        let words = results[0].values::<u32>();
        Verdict::exact("records", &results[0], |index| {
            let Launch { grid, block, .. } = launches[0];
            let [width, height, _] = threads_across(grid, block);
            let global = index / RECORD_WORDS;
            let position = [global % width, global / width % height, global / width / height];
            let expected = match index % RECORD_WORDS {
                axis @ 0..3 => position[axis] / block[axis] as usize,
                word @ 3..6 => position[word - 3] % block[word - 3] as usize,
                6 => global,
                _ => position.iter().zip(&problem.shape).all(|(at, side)| at < side).into(),
            };
            (words[index] as usize != expected).then(|| expected.to_string())
        })
    }

    fn show<'a>(&self, _: &'a Problem, results: &'a [Array]) -> Vec<Shown<'a>> {
        let records = results[0].values::<u32>().as_chunks::<RECORD_WORDS>().0;
        let record = |place: usize| {
            let [bx, by, bz, tx, ty, tz, global, inside] = records[place];
            ThreadRecord { block: [bx, by, bz], thread: [tx, ty, tz], global, inside: inside != 0 }
        };
        vec![Shown::Threads(records.len(), Box::new(record))]
    }
}

static INDEX: Kernel = Kernel {
    name: "index",
    summary: "Each thread records its block, thread and global index, in 1-D, 2-D or 3-D",
    operation: &Index,
    types: &[Element::U32],
    is_tuned: false,
    tensor_cores: false,
    any_tile: None,
    needs: Needs::AtLeast(75),
    flags: &[Flag::Grid, Flag::Block, Flag::Ptx],
    example,
    shapes: SHAPES,
    // It reads nothing, so there is nothing to hold it against.
    benchmarks: &[],
    simulated_rate: 1.4e6,
    simulated_least: &[],
    method: Method::Launch(record),
};

#[rustfmt::skip]
const SHAPES: Shapes = Shapes {
    everywhere: &[
        &[1, 1, 1], &[8, 1, 1], &[9, 1, 1], &[1, 2, 1], &[1, 1, 2], &[5, 3, 1], &[3, 5, 1],
        &[3, 4, 5], &[33, 1, 1], &[13, 7, 3],
    ],
    on_gpu: &[&[301, 203, 5]],
    extra: &[],
    extra_on_gpu: &[],
};

/// With no `--size`, the data is as large as the launch.
fn example(overrides: Overrides) -> Result<(Problem, Overrides)> {
    let grid = overrides.grid.unwrap_or([4, 1, 1]);
    let block = overrides.block.unwrap_or(default_block(grid.map(|side| side as usize)));
    let problem = Problem::new(&Index, Element::U32, &threads_across(grid, block), vec![]);
    Ok((problem, Overrides { grid: Some(grid), block: Some(block), ..overrides }))
}

/// Small enough to draw, with as many dimensions as the data.
fn default_block(extent: [usize; 3]) -> [u32; 3] {
    match extent {
        [_, 1, 1] => [8, 1, 1],
        [_, _, 1] => [4, 4, 1],
        _ => [2, 2, 2],
    }
}

fn record(job: &Job) -> Result<Work> {
    let extent = job.sides();
    let block = job.overrides.block.unwrap_or(default_block(extent));
    let covering = std::array::from_fn(|axis| blocks(extent[axis], block[axis]));
    let grid = job.overrides.grid.unwrap_or(covering);
    let threads = threads_across(grid, block).into_iter().fold(1, usize::saturating_mul);
    if extent.iter().chain([&threads]).any(|&count| count > u32::MAX as usize) {
        let most = u32::MAX;
        return Err(Error::Invalid(format!("`index` counts in u32: the limit is {most} threads")));
    }
    let records = job.output("records", &[threads, RECORD_WORDS])?;
    let mut args = vec![Arg::pointer(&records)];
    args.extend(extent.map(ptx::number));
    Ok(Work::new([ptx::launch(&ptx::TEACHING, "index", grid, block, args)], [records]))
}
