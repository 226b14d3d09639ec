//! The units of a GPU, and how the loads on them combine into a time.

use std::ops::{AddAssign, Index, IndexMut, Mul};

use crate::h100;
use crate::report::Limit;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Unit {
    // Each SM has these.
    #[default]
    Issue,
    Fp32,
    Fp64,
    Integer,
    Multiplier,
    Special,
    Tensor,
    Constant,
    Barriers,
    /// These three are one path, and are told apart only to name the limit.
    L1,
    Shared,
    SharedAtomics,
    /// Its link to L2.
    Port,
    // All share these.
    L2,
    Dram,
    Atomics,
    /// The busiest address.
    HotSpot,
    Starts,
    /// No unit, but the time that blocks take with nothing in their way.
    Latency,
}

use Unit::*;

/// Cycles, for each unit.
#[derive(Clone, Copy, Default)]
pub struct Load([f64; Latency as usize + 1]);

impl Index<Unit> for Load {
    type Output = f64;
    fn index(&self, unit: Unit) -> &f64 {
        &self.0[unit as usize]
    }
}

impl IndexMut<Unit> for Load {
    fn index_mut(&mut self, unit: Unit) -> &mut f64 {
        &mut self.0[unit as usize]
    }
}

impl AddAssign for Load {
    fn add_assign(&mut self, other: Self) {
        self.0.iter_mut().zip(other.0).for_each(|(own, other)| *own += other);
    }
}

impl Mul<f64> for Load {
    type Output = Self;
    fn mul(self, factor: f64) -> Self {
        Self(self.0.map(|cycles| cycles * factor))
    }
}

/// The share of a launch's load that falls to the busiest SM, and the share of its
/// blocks that have to run one after another.
#[derive(Clone, Copy)]
pub struct Spread {
    pub busiest: f64,
    pub in_turn: f64,
}

/// The units that are loaded alike, how long they take, and what to call that.
#[derive(Clone, Copy)]
pub struct Strain {
    pub units: &'static [Unit],
    pub cycles: f64,
    pub limit: Limit,
}

impl Load {
    pub fn of(&self, units: &[Unit]) -> f64 {
        units.iter().map(|&unit| self[unit]).sum()
    }

    /// In groups. Within one, the same work passes through each unit, so only the slowest counts.
    pub fn strains(&self, Spread { busiest, in_turn }: Spread) -> [Vec<Strain>; 5] {
        let strain = |units, share: f64, limit| Strain {
            units,
            cycles: self.of(units).max(0.0) * share,
            limit,
        };
        let path =
            [(L1, Limit::L1), (Shared, Limit::SharedMemory), (SharedAtomics, Limit::Atomics)];
        let (_, on_path) =
            path.into_iter().max_by(|a, b| self[a.0].total_cmp(&self[b.0])).expect("three");
        // That pipe takes an instruction in every slot, so it is never the busier of the two.
        let is_mostly_fp32 = self[Fp32] > 0.6 * self[Issue];
        [
            vec![
                strain(&[Issue], busiest, if is_mostly_fp32 { Limit::Fp32 } else { Limit::Issue }),
                strain(&[Fp64], busiest, Limit::Fp64),
                strain(&[Integer], busiest, Limit::Integer),
                strain(&[Multiplier], busiest, Limit::Integer),
                strain(&[Special], busiest, Limit::SpecialFunctions),
                strain(&[Tensor], busiest, Limit::TensorCores),
                strain(&[Constant], busiest, Limit::ConstantMemory),
                strain(&[Barriers], busiest, Limit::Barriers),
            ],
            vec![strain(&[L1, Shared, SharedAtomics], busiest, on_path)],
            vec![
                strain(&[Port], busiest, Limit::L2),
                strain(&[L2], 1.0, Limit::L2),
                strain(&[Dram], 1.0, Limit::Dram),
                strain(&[Atomics], 1.0, Limit::Atomics),
                strain(&[HotSpot], 1.0, Limit::Atomics),
            ],
            vec![strain(&[Latency], in_turn, Limit::Latency)],
            vec![strain(&[Starts], 1.0, Limit::BlockStarts)],
        ]
    }

    /// The time, and the part of it that is put down to the slowest of each group.
    ///
    /// Units overlap, but not perfectly: two that are equally busy often wait for each other. So the
    /// time is a norm of theirs, which lies between the greatest and the sum. Memory and latency
    /// overlap least, because the busier memory is, the longer each load takes.
    pub fn time(&self, spread: Spread) -> (f64, [Strain; 5]) {
        let slowest =
            |group: Vec<Strain>| group.into_iter().max_by(|a, b| a.cycles.total_cmp(&b.cycles));
        let mut parts = self.strains(spread).map(|group| slowest(group).expect("none is empty"));
        let [arithmetic, l1, memory, latency, starts] = parts.map(|it| it.cycles);
        let [memory, latency] = [memory, latency].map(|cycles| cycles.powf(h100::WAITING_OVERLAP));
        let both = (memory + latency).max(f64::MIN_POSITIVE);
        let waiting = both.powf(h100::WAITING_OVERLAP.recip());
        let [a, b, c] = [arithmetic, l1, waiting].map(|cycles| cycles.powf(h100::OVERLAP));
        let running = (a + b + c).powf(h100::OVERLAP.recip());
        let weights = match starts >= running {
            true => [0.0, 0.0, 0.0, 0.0, 1.0],
            false => [a, b, c * memory / both, c * latency / both, 0.0],
        };
        let (cycles, sum) = (running.max(starts), weights.iter().sum::<f64>());
        parts
            .iter_mut()
            .zip(weights)
            .for_each(|(part, weight)| part.cycles = cycles * weight / sum);
        (cycles, parts)
    }
}
