//! Which candidate a GEMM gets.

use std::sync::{LazyLock, Mutex, PoisonError};

use rustc_hash::FxHashMap;
use warplab_runtime::raw::Element::{self, Bf16, F16, F32};
use warplab_runtime::{Error, Result};

use super::candidates::{Candidate, Family, Gemm, MAX_SIDE};
use super::cost;
use super::rungs::Rung;
use crate::ptx::Needs;

/// Choosing takes longer than a small GEMM does, so up to this many choices are kept.
const KEPT_CHOICES: usize = 4096;

pub const CHOSEN_FROM: [Family; 8] = [
    Family::Safe(Rung::Registers),
    Family::Pipelined,
    Family::Mma,
    Family::Wgmma,
    Family::Split,
    Family::FusedSplit,
    Family::Thin,
    Family::Shallow,
];

impl Family {
    pub const fn needs(self) -> Needs {
        match self {
            Self::Safe(rung) => rung.needs(),
            Self::Thin => Needs::AtLeast(75),
            Self::Pipelined | Self::Mma | Self::Shallow => Needs::AtLeast(80),
            Self::Wgmma | Self::Split | Self::FusedSplit => Needs::Exactly(90),
        }
    }

    pub const fn types(self) -> &'static [Element] {
        match self {
            Self::Safe(rung) => rung.types(),
            Self::Thin | Self::Shallow => &[F32, Bf16, F16],
            Self::Mma | Self::Wgmma => &[Bf16, F16],
            Self::Pipelined | Self::Split | Self::FusedSplit => &[F32],
        }
    }
}

/// All that `matmul` chooses from.
pub fn candidates(gemm: Gemm) -> Vec<Candidate> {
    let is_usable = |it: &Family| it.needs().met_by(gemm.sm) && it.types().contains(&gemm.element);
    let all = CHOSEN_FROM.into_iter().filter(is_usable).flat_map(|family| family.candidates(gemm));
    all.filter(Candidate::fits_memory_budget).collect()
}

/// The first by the cost model, of one family or of all. One that keeps to its memory goes before any other.
pub fn choose(gemm: Gemm, family: Option<Family>) -> Result<Candidate> {
    type Choices = FxHashMap<(Gemm, Option<Family>), Candidate>;
    static CHOICES: LazyLock<Mutex<Choices>> = LazyLock::new(Mutex::default);
    let choices = || CHOICES.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(&known) = choices().get(&(gemm, family)) {
        return Ok(known);
    }
    let all = family.map_or_else(|| candidates(gemm), |family| family.candidates(gemm));
    let timed = all.into_iter().map(|it| (!it.fits_memory_budget(), cost::nanoseconds(&it), it));
    let (.., quickest) = timed
        .min_by(|x, y| x.0.cmp(&y.0).then(x.1.total_cmp(&y.1)))
        .ok_or_else(|| none_for(gemm))?;
    let mut choices = choices();
    if choices.len() == KEPT_CHOICES {
        choices.clear();
    }
    choices.insert((gemm, family), quickest);
    Ok(quickest)
}

fn none_for(Gemm { sm, .. }: Gemm) -> Error {
    match Rung::Registers.needs() {
        needs if !needs.met_by(sm) => {
            Error::Unsupported(format!("`matmul` needs {needs}, and this GPU is sm_{sm}"))
        }
        _ => Error::Invalid(format!(
            "this kernel cannot cover such a product; `matmul` takes sides of up to {MAX_SIDE}"
        )),
    }
}
