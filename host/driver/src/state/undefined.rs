//! Results that were made from bytes which nothing had written. In device memory they do no harm,
//! so their report waits until something uses them.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::report::{Finding, Mention};

pub struct Spoilt {
    /// The addresses from the first undefined byte to the last.
    pub bytes: Range<u64>,
    /// What to report if they are read back.
    pub finding: Finding,
    /// The first work on their way here: the one that read what nothing had written.
    pub origin: Mention,
}

/// The latest in each buffer, by its address.
#[derive(Default)]
pub struct Undefined(BTreeMap<u64, Spoilt>);

impl Undefined {
    pub fn all(&self) -> impl Iterator<Item = &Spoilt> {
        self.0.values()
    }

    /// One line of the program may spoil a buffer part by part, as a batch or a loop does.
    pub fn add(&mut self, buffer: u64, mut new: Spoilt) {
        if let Some(old) = self.0.get(&buffer).filter(|it| it.origin.frames == new.origin.frames) {
            new.bytes = old.bytes.start.min(new.bytes.start)..old.bytes.end.max(new.bytes.end);
        }
        self.0.insert(buffer, new);
    }

    /// The finding that explains some of these gaps, which is given only once.
    pub fn take_cause(&mut self, gaps: &[Range<u64>]) -> Option<Finding> {
        let meets =
            |it: &Range<u64>| gaps.iter().any(|gap| gap.start < it.end && it.start < gap.end);
        self.0.extract_if(.., |_, it| meets(&it.bytes)).next().map(|(_, it)| it.finding)
    }
}
