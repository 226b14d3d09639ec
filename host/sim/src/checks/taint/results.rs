//! Undefined bits that are stored in global memory, where the host will find them.
//!
//! That is a fault, unless they are a struct's padding. PTX has no structs, so padding is known by
//! its habits: it is only ever copied, it follows a field where it came from, it follows one that
//! the same thread stores where it goes, and the instruction that stores it does so every time that it runs.

use std::collections::BTreeMap;
use std::ops::Range;

use super::{describe, key_of, report_use};
use crate::checks::epoch::EpochFormat;
use crate::checks::ledger::Detail;
use crate::checks::log::{FaultLog, Key};
use crate::checks::reporter::Reporter;
use crate::checks::shadow::{Shadow, Storage};
use crate::checks::undefined::mark::{Grade, Mark, Marks};
use crate::checks::undefined::stored::field_before;
use crate::kernel::instruction::Pc;
use crate::lanes::Lanes;
use crate::memory::{Offsets, Region, Request, address};
use crate::report::{Fault, Latent};

const STORES: &str = "stores the value here";

/// One launch's.
pub struct Results {
    /// How many threads have run each store.
    runs: Vec<u64>,
    /// By the region, the store, and the byte's position in what that stores.
    padding: BTreeMap<(usize, Pc, usize), Doubt<Vec<usize>>>,
    /// By the region. These are bytes of no known type, which only the host can tell to be a result.
    copies: BTreeMap<usize, Doubt<Range<usize>>>,
}

/// Some bytes, and the fault that they are if they turn out to matter.
struct Doubt<Bytes> {
    bytes: Bytes,
    key: Key,
    fault: Fault,
}

impl Results {
    pub fn for_instructions(count: usize) -> Self {
        Self { runs: vec![0; count], padding: BTreeMap::new(), copies: BTreeMap::new() }
    }

    #[inline]
    pub fn count_store(&mut self, pc: Pc, lanes: Lanes) {
        self.runs[pc as usize] += lanes.len() as u64;
    }

    /// For lanes that have stored marked values in the region with this index.
    pub fn store(
        &mut self,
        reporter: &mut Reporter,
        (index, region, shadow): (usize, &Region, &mut Shadow),
        offsets: &Offsets,
        request: &Request,
        marks: &Marks,
    ) {
        // Padding is known by who wrote the bytes before it.
        shadow.ledger.iter_mut().for_each(|ledger| ledger.demand(Detail::Launch));
        let (at, width) = (reporter.at, request.ty.bytes());
        for (element, mark) in marks.iter().enumerate() {
            let lanes = mark.lanes_within(super::arithmetic::low_bits(request.ty.bits()));
            let (Some(source), lanes) = (mark.source(), lanes & request.lanes) else { continue };
            if source.grade == Grade::Computed
                || source.grade == Grade::Copied && region.declared.is_some()
            {
                report_use(reporter, mark, lanes, STORES);
                continue;
            }
            for (lane, byte) in undefined_bytes(mark, lanes, width) {
                let position = element * width + byte;
                let offset = offsets[lane] as usize + position;
                let key = key_of(at, source.origin);
                let fault =
                    || describe(at, reporter.log, source.origin, request.issuer(lane), STORES);
                shadow.unset.insert(offset..offset + 1);
                if source.grade == Grade::Padding {
                    let doubt = self.padding.entry((index, at.path.pc, position));
                    let new = || Doubt { bytes: Vec::new(), key, fault: fault() };
                    doubt.or_insert_with(new).bytes.push(offset);
                } else {
                    self.note_copy(index, offset, key, fault);
                }
            }
        }
    }

    fn note_copy(&mut self, index: usize, offset: usize, key: Key, fault: impl FnOnce() -> Fault) {
        let new = || Doubt { bytes: offset..offset, key, fault: fault() };
        let bytes = &mut self.copies.entry(index).or_insert_with(new).bytes;
        *bytes = bytes.start.min(offset)..bytes.end.max(offset + 1);
    }

    /// At the end of the launch. Padding counts as written from now on.
    pub fn conclude(
        mut self,
        global: &mut Storage,
        log: &mut FaultLog,
        epochs: EpochFormat,
    ) -> Vec<Latent> {
        let mut padding = Vec::new();
        for ((index, pc, _), Doubt { mut bytes, key, fault }) in std::mem::take(&mut self.padding) {
            let is_habit = bytes.len() as u64 == self.runs[pc as usize];
            let Shadow { unset, history, .. } = global.get(index).1;
            let is_blank = |offset| unset.any_of(offset, 1);
            let follows_own_field = |&offset: &usize| {
                let writer = |offset| {
                    let write = history.last_write(offset).map(|word| epochs.unpack(word));
                    write.map(|it| (it.cluster, it.agent))
                };
                field_before(offset, is_blank).is_some_and(|field| writer(field) == writer(offset))
            };
            bytes.retain(|&offset| is_blank(offset));
            if bytes.is_empty() || is_habit && bytes.iter().all(follows_own_field) {
                padding.push((index, bytes));
            } else if global.regions[index].declared.is_none() {
                bytes
                    .iter()
                    .for_each(|&offset| self.note_copy(index, offset, key, || fault.clone()));
            } else if !log.is_certain(key) {
                log.confirm(key, 0, Fault { count: fault.count.max(1), ..fault });
            }
        }
        for (index, bytes) in padding {
            bytes
                .into_iter()
                .for_each(|offset| global.get(index).1.unset.remove(offset..offset + 1));
        }
        let latent = |(index, Doubt { bytes, fault, .. }): (usize, Doubt<Range<usize>>)| Latent {
            buffer: address::of_region(index),
            bytes,
            fault: Fault { count: fault.count.max(1), ..fault },
        };
        self.copies.into_iter().map(latent).collect()
    }
}

/// Each lane with each byte of its element that has undefined bits.
fn undefined_bytes(
    mark: &Mark,
    lanes: Lanes,
    width: usize,
) -> impl Iterator<Item = (usize, usize)> {
    let all = lanes.iter().flat_map(move |lane| (0..width).map(move |byte| (lane, byte)));
    all.filter(|&(lane, byte)| mark.bits(lane).to_le_bytes()[byte] != 0)
}
