//! Which family of kernels a problem gets, and how that is launched.

use warplab_runtime::raw::DeviceInfo;
use warplab_runtime::raw::Element::{self, Bf16, F16, F32};

use super::Shape;
use super::cost::{Load, Rates};
use super::plan::{self, Plan, padded};
use crate::ptx::Needs;

/// Up to this many queries for each head of K, splitting f32 values costs more than it saves.
const FEW_QUERIES: usize = 8;
/// Half of an H100's L2, which is as much as one SM has near it.
const CACHED_BYTES: usize = 24 << 20;

/// The course's three kernels, and the tuned ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    Scores,
    Online,
    Wgmma,
    Pipelined,
    Split,
    Decode,
}

impl Family {
    pub const fn needs(self) -> Needs {
        match self {
            Self::Scores | Self::Online | Self::Decode => Needs::AtLeast(75),
            Self::Wgmma | Self::Pipelined | Self::Split => Needs::Exactly(90),
        }
    }

    pub const fn types(self) -> &'static [Element] {
        match self {
            Self::Scores | Self::Online | Self::Decode => &[F32, Bf16, F16],
            Self::Wgmma | Self::Pipelined => &[Bf16, F16],
            Self::Split => &[F32],
        }
    }

    /// For a shape that is not empty. A family that has only one way to launch has none.
    pub fn plans(self, device: &DeviceInfo, element: Element, shape: Shape) -> Vec<Plan> {
        match self {
            Self::Pipelined => plan::pipelined(device, shape),
            Self::Decode => plan::decode(device, element, shape),
            _ => Vec::new(),
        }
    }

    pub fn fastest(device: &DeviceInfo, element: Element, shape: Shape) -> Self {
        // A mask hides next to nothing from a few queries.
        let shape = Shape { is_causal: false, ..shape };
        let has_few =
            shape.queries == 1 || shape.queries.saturating_mul(shape.group()) <= FEW_QUERIES;
        let decodes_faster = || {
            let plans = [Self::Pipelined, Self::Decode].map(|it| it.plans(device, element, shape));
            quickest(device, element, shape, plans.concat()).tile.is_none()
        };
        match (Self::Pipelined.needs().met_by(device.sm), element) {
            (true, Bf16 | F16) if has_few && !shape.is_empty() && decodes_faster() => Self::Decode,
            (true, Bf16 | F16) => Self::Pipelined,
            _ if has_few => Self::Decode,
            (true, _) => Self::Split,
            (false, _) => Self::Online,
        }
    }
}

/// Panics if there are no plans.
pub fn quickest(device: &DeviceInfo, element: Element, shape: Shape, plans: Vec<Plan>) -> Plan {
    let time = |plan| Load::of(device, element, shape, plan).microseconds(&Rates::H100);
    let timed = plans.into_iter().map(|plan| (time(plan), plan));
    timed.min_by(|a, b| a.0.total_cmp(&b.0)).expect("there is a plan").1
}

/// How many heads start their longest tiles together: under a mask, all whose K and V stay in L2.
pub fn band(shape: Shape, value_bytes: usize) -> usize {
    let fitting = CACHED_BYTES / (2 * shape.keys * shape.d * value_bytes);
    if shape.is_causal { (fitting * shape.group()).clamp(1, shape.heads) } else { 1 }
}

/// A block's queries in `attention_split`. Wide heads take the larger tile once that fills the GPU.
pub fn split_queries(device: &DeviceInfo, shape: Shape) -> usize {
    let fills = shape.heads * (shape.queries / 128) >= device.sm_count as usize;
    if padded(shape.d) == 128 && fills { 128 } else { 64 }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn large_problems_get_large_tiles_and_one_query_gets_slices() {
        let h100 = warplab_runtime::Device::simulator().info().clone();
        let label = |heads, kv_heads, queries, keys, d| {
            let shape = Shape { heads, kv_heads, queries, keys, d, is_causal: false };
            let plans =
                Family::fastest(&h100, Element::Bf16, shape).plans(&h100, Element::Bf16, shape);
            quickest(&h100, Element::Bf16, shape, plans).label(shape)
        };
        assert_eq!(label(64, 64, 4096, 4096, 128), "128x64x128/1");
        assert_eq!(label(96, 96, 1024, 1024, 64), "128x128x64/1");
        assert_eq!(label(32, 32, 1, 192, 64), "decode/1");
        // The heads of a group share their keys only on the tensor cores.
        assert_eq!(label(64, 8, 1, 16_384, 128), "64x128x128/16");
    }
}
