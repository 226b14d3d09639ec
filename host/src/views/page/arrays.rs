//! The name, type and shape to draw each array with. PTX has only sizes, so these come from the
//! host, or else from the source, or else they are a guess that is marked as one.

use std::collections::HashMap;

use serde_json::{Value, json};
use warplab_ops::layout::TILE_ALIGNMENT;
use warplab_ptx::{Type, names};
use warplab_runtime::raw::Description;
use warplab_sim::{Memory, RecordedArray};

use super::declarations;
use crate::scalar::Element;
use crate::work::SharedTile;

/// What the kit and `cuda_std` call the shared memory whose size a launch gives.
const DYNAMIC: [&str; 2] = ["dynamic_shared", "_Zcuda_std_dyn_shared"];

/// Where an array was first touched.
pub struct FirstUse<'a> {
    pub tiles: &'a [SharedTile],
    pub source: &'a str,
    pub line: usize,
    pub other_sources: Vec<&'a str>,
}

pub fn describe(
    arrays: &[RecordedArray],
    buffers: &[Description],
    first_uses: &HashMap<usize, FirstUse>,
) -> Vec<Value> {
    let mut all = Vec::new();
    for (region, array) in arrays.iter().enumerate() {
        let first_use = first_uses.get(&region).filter(|_| array.memory == Memory::Shared);
        let tiles = first_use.map_or(Vec::new(), |it| tiles_in(array, it.tiles));
        let mut described = match tiles.is_empty() {
            true => vec![whole(array, buffers, first_use)],
            false => tiles.iter().map(|it| tile(it, array, &tiles)).collect(),
        };
        described.iter_mut().for_each(|it| it["region"] = region.into());
        all.extend(described);
    }
    all
}

fn whole(array: &RecordedArray, buffers: &[Description], first_use: Option<&FirstUse>) -> Value {
    let declared = first_use.and_then(|it| {
        let mut places = [(it.source, it.line)]
            .into_iter()
            .chain(it.other_sources.iter().map(|&text| (text, 0)));
        places.find_map(|(text, line)| declarations::find(text, line, &array.name, array.bytes))
    });
    let shape = (array.buffer.as_ref().map(|(_, shape)| shape))
        .or(declared.as_ref().map(|declared| &declared.shape));
    let has_namesake = buffers.iter().filter(|buffer| buffer.name == array.name).count() > 1;
    let is_input =
        array.buffer.as_ref().filter(|_| has_namesake).map(|(number, _)| buffers[*number].is_input);
    json!({
        "name": if DYNAMIC.contains(&&*array.name) { "dynamic_shared" } else { &array.name },
        "type": declared.as_ref().map_or(recorded_type(array), |declared| declared.element).to_string(),
        "isGuess": array.is_guess && declared.is_none(),
        "shape": shape.filter(|shape| shape.len() > 1),
        "note": is_input.map_or("", |is_input| if is_input { "input" } else { "output" }),
        "tile": null,
    })
}

fn tiles_in<'a>(array: &RecordedArray, tiles: &'a [SharedTile]) -> Vec<&'a SharedTile> {
    // A macro's arrays may have lost their names, and are then known by their size.
    let is_it = |tile: &SharedTile| match tile.offset {
        Some(_) => DYNAMIC.contains(&&*array.name) || array.name == "pipeline",
        None if names::declaring_line(&array.name).is_some() => tile.bytes() == array.bytes,
        None => tile.name == array.name,
    };
    tiles.iter().filter(|tile| is_it(tile)).collect()
}

fn tile(tile: &SharedTile, array: &RecordedArray, all: &[&SharedTile]) -> Value {
    let alignment = if all.iter().any(|tile| tile.is_swizzled) { TILE_ALIGNMENT } else { 1 };
    let spare = (array.start as usize).next_multiple_of(alignment) - array.start as usize;
    let stages = (tile.stages > 1).then_some(tile.stages);
    // The kernel then chooses between the two types of 16 bits.
    let chosen = Some(recorded_type(array)).filter(|_| tile.is_either_half);
    json!({
        "name": tile.name,
        "type": chosen.filter(|it| it.bytes() == 2).unwrap_or(tile.element).to_string(),
        "isGuess": tile.is_either_half,
        "shape": stages.into_iter().chain(tile.shape).collect::<Vec<_>>(),
        "note": tile.note,
        "tile": {
            "offset": spare + tile.offset.unwrap_or(0),
            "stageBytes": tile.stage_bytes.max(tile.bytes()),
            "isSwizzled": tile.is_swizzled,
            "takesOver": tile.takes_over,
        },
    })
}

fn recorded_type(array: &RecordedArray) -> Element {
    match array.element.unwrap_or(Type::U8) {
        Type::Pred | Type::B8 | Type::U8 => Element::U8,
        Type::B16 | Type::U16 => Element::U16,
        Type::B32 | Type::U32 => Element::U32,
        Type::B64 | Type::U64 => Element::U64,
        Type::S8 => Element::I8,
        Type::S16 => Element::I16,
        Type::S32 => Element::I32,
        Type::S64 => Element::I64,
        Type::F16 | Type::F16x2 => Element::F16,
        Type::Bf16 | Type::Bf16x2 => Element::Bf16,
        Type::F32 => Element::F32,
        Type::F64 => Element::F64,
    }
}
