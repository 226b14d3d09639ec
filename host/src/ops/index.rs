//! Each thread records where it is in the grid.

use super::{Job, Operation, Options, Planned, Problem, Verdict, blocks, launch, pointer};
use crate::array::Array;
use crate::catalogue::{Flag, Kernel, Method, Needs, Shapes};
use crate::error::{Error, Result};
use crate::launch::{Arg, Element, Launch, Plan, Role};
use crate::ptx;
pub use crate::shapes::INDEX_RECORD_WORDS as RECORD_WORDS;

pub static INDEX: Kernel = Kernel {
    name: "index",
    summary: "Each thread records its block, thread and global index, in 1-D, 2-D or 3-D",
    operation: Operation::Index,
    types: &[Element::U32],
    tensor_cores: false,
    needs: Needs::AtLeast(75),
    flags: &[Flag::Grid, Flag::Block, Flag::Ptx],
    example: || Ok((problem([32, 1, 1]), Options::default())),
    shapes: SHAPES,
    simulated_rate: 7e5,
    method: Method::Plan(plan),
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

/// `extent` is that of the data: threads beyond it record that they are outside.
pub fn problem(extent: [usize; 3]) -> Problem {
    let (operation, element) = (Operation::Index, Element::U32);
    Problem { operation, element, shape: extent.to_vec(), inputs: vec![] }
}

/// With no `--size`, the data is as large as the launch. Gives its extent, and the whole launch shape.
pub fn fill_launch(options: Options) -> ([usize; 3], Options) {
    let grid = options.grid.unwrap_or([4, 1, 1]);
    let block = options.block.unwrap_or(default_block(grid.map(|side| side as usize)));
    (threads_across(grid, block), Options { grid: Some(grid), block: Some(block), ..options })
}

pub fn threads_across(grid: [u32; 3], block: [u32; 3]) -> [usize; 3] {
    std::array::from_fn(|axis| grid[axis] as usize * block[axis] as usize)
}

/// Small enough to draw, with as many dimensions as the data.
fn default_block(extent: [usize; 3]) -> [u32; 3] {
    match extent {
        [_, 1, 1] => [8, 1, 1],
        [_, _, 1] => [4, 4, 1],
        _ => [2, 2, 2],
    }
}

fn plan(job: &Job, plan: &mut Plan) -> Result<Planned> {
    let extent = job.sides();
    let block = job.options.block.unwrap_or(default_block(extent));
    let covering = std::array::from_fn(|axis| blocks(extent[axis], block[axis]));
    let grid = job.options.grid.unwrap_or(covering);
    let threads = threads_across(grid, block).into_iter().fold(1, usize::saturating_mul);
    if extent.iter().chain([&threads]).any(|&count| count > u32::MAX as usize) {
        let most = u32::MAX;
        return Err(Error::Invalid(format!("`index` counts in u32: the limit is {most} threads")));
    }
    let records = plan.add_buffer("records", Element::U32, &[threads, RECORD_WORDS], Role::Output);
    let mut args = vec![pointer(records, 0)];
    args.extend(extent.map(|side| Arg::U32(side as u32)));
    plan.launches.push(launch(ptx::TEACHING, "index", grid, block, args));
    Ok(records.into())
}

/// What one thread wrote.
#[derive(Clone, Copy, serde::Serialize)]
pub struct Record {
    pub block: [u32; 3],
    pub thread: [u32; 3],
    pub global: u32,
    pub inside: bool,
}

impl Record {
    pub fn at(records: &Array, place: usize) -> Self {
        let [bx, by, bz, tx, ty, tz, global, inside] = records.values::<u32>().as_chunks().0[place];
        Self { block: [bx, by, bz], thread: [tx, ty, tz], global, inside: inside != 0 }
    }
}

/// Works back from each global index to the thread that should have it.
pub fn check(problem: &Problem, result: &Array, launches: &[Launch]) -> Verdict {
    let words = result.values::<u32>();
    Verdict::exact("records", result, |index| {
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
