//! The descriptions of arrays that kernels give to TMA.

use warplab_sim::{Dimension, TensorMap};

use super::{Arguments, Table};
use crate::state::Process;
use crate::status::{Result, Status, require};

pub const FUNCTIONS: Table = &[
    ("cuTensorMapEncodeTiled", encode),
    ("cuTensorMapReplaceAddress", |p, [out, address, ..]| {
        let map = TensorMap::decode(&p.program.read(out, 128)?).ok_or(Status::INVALID_VALUE)?;
        write(p, out, &TensorMap { address, ..map })
    }),
];

fn encode(p: &mut Process, arguments: Arguments) -> Result {
    let [
        out,
        element,
        rank,
        address,
        sizes,
        strides,
        tiles,
        steps,
        interleave,
        swizzle,
        _,
        fill,
        ..,
    ] = arguments;
    require((1..=5).contains(&(rank as u32)) && fill as u32 <= 1)?;
    if interleave as u32 != 0 {
        return Err(p.reporter.unsupported("the program makes an interleaved tensor map"));
    }
    let mut dimensions = Vec::new();
    for n in 0..u64::from(rank as u32) {
        let [size] = p.program.words(sizes.wrapping_add(8 * n))?;
        let [stride] =
            if n == 0 { [0] } else { p.program.words(strides.wrapping_add(8 * (n - 1)))? };
        let [tile, step] = [tiles, steps].map(|list| p.program.int(list.wrapping_add(4 * n)));
        let size = size.try_into().map_err(|_| Status::INVALID_VALUE)?;
        dimensions.push(Dimension { size, stride, tile: tile?, step: step? });
    }
    // The driver lists f64, bf16 and the f32 that flushes in another order than PTX does.
    let element = match element as u32 {
        8 => 9,
        9 => 10,
        10 => 8,
        other => other,
    };
    let (swizzle, fills_with_nan) = (swizzle as u32, fill as u32 == 1);
    write(p, out, &TensorMap { address, element, dimensions, swizzle, fills_with_nan })
}

fn write(p: &mut Process, out: u64, map: &TensorMap) -> Result {
    p.program.write(out, &map.encode().ok_or(Status::INVALID_VALUE)?)
}
