//! How a check says what it has found.

use super::log::FaultLog;
use crate::error::Stop;
use crate::kernel::instruction::Pc;
use crate::lanes::Lanes;
use crate::memory::{Offsets, Region, Request};
use crate::report::{Fault, FaultKind, Party, Target};
use crate::threads::At;

/// Blames the running path.
pub struct Reporter<'a> {
    pub at: At<'a>,
    pub log: &'a mut FaultLog,
}

pub struct Wording {
    /// What a thread did. It follows the thread's name.
    pub what: String,
    /// The rest of the sentence.
    pub why: String,
    pub target: Option<Target>,
    pub cure: &'static str,
}

impl Wording {
    pub fn plain(what: &str, cure: &'static str) -> Self {
        Self { what: what.to_owned(), why: String::new(), target: None, cure }
    }
}

/// Its location is that of the last party.
pub fn fault(kind: FaultKind, message: String, parties: Vec<Party>, cure: &'static str) -> Fault {
    let location = parties.last().map(|party| party.location.clone());
    Fault { location, parties, cure: Some(cure), ..Fault::new(kind, message) }
}

impl Reporter<'_> {
    /// Counts a fault of these lanes, and words it if it is the first here.
    pub fn report(&mut self, kind: FaultKind, lanes: Lanes, word: impl FnOnce() -> Wording) {
        self.report_at(self.at.site(), kind, lanes, lanes.first(), word);
    }

    /// The same at another instruction, and with the blame on the lane `issuer`.
    pub fn report_at(
        &mut self,
        site: Pc,
        kind: FaultKind,
        lanes: Lanes,
        issuer: usize,
        word: impl FnOnce() -> Wording,
    ) {
        if self.log.again((kind, site, site), lanes.len()) {
            return;
        }
        let Wording { what, why, target, cure } = word();
        let party = self.at.party(issuer, site, &what);
        let found = Fault { target, ..fault(kind, party.label.clone() + &why, vec![party], cure) };
        self.log.first((kind, site, site), lanes.len(), lanes.first(), found);
    }

    /// What `report` reports here counts only once something shows that it matters.
    pub fn provisionally(&mut self, kind: FaultKind, report: impl FnOnce(&mut Reporter)) {
        let (at, site) = (self.at, self.at.site());
        self.log.provisionally((kind, site, site), |log| report(&mut Reporter { at, log }));
    }

    /// `explain` is given the first lane's offset, and gives the end of the sentence and the cure.
    pub fn report_access(
        &mut self,
        kind: FaultKind,
        region: &Region,
        offsets: &Offsets,
        request: &Request,
        explain: impl FnOnce(i64) -> (String, &'static str),
    ) {
        let lane = request.lanes.first();
        self.report_at(self.at.site(), kind, request.lanes, request.issuer(lane), || {
            let target = region.element_at(offsets[lane], request.ty);
            let (why, cure) = explain(offsets[lane]);
            let elements = request.bytes() / region.element_bytes(request.ty);
            let several =
                if elements > 1 { format!("{elements} elements from ") } else { String::new() };
            let what = format!("{} {several}{target}", request.action.verb());
            Wording { what, why, target: Some(target), cure }
        });
    }

    /// A fault that leaves the rest of the launch undefined, and so ends it.
    pub fn fatal(&mut self, kind: FaultKind, lanes: Lanes, what: &str, cure: &'static str) -> Stop {
        self.report(kind, lanes, || Wording::plain(what, cure));
        Stop::Fault
    }

    /// The same for a trap.
    pub fn trap(&mut self, lane: usize, what: &str) -> Stop {
        let cure = "look on this line for an index past the end of a slice, a division by zero or a failed assertion";
        let site = self.at.path.site_of_trap(self.at.grid.program);
        self.report_at(site, FaultKind::Trap, Lanes::only(lane), lane, || {
            Wording::plain(what, cure)
        });
        Stop::Fault
    }

    /// The same for a panic that says what went wrong, and where. Within a file its word counts, since
    /// a line table can mistake one inlined copy of a check for another.
    pub fn panic(&mut self, lane: usize, message: &str, file: &str, line: u32) -> Stop {
        let cure = "guard this line, so that only the threads that it is meant for come to it";
        let site = self.at.path.site_of_trap(self.at.grid.program);
        let key = (FaultKind::Trap, site, site);
        if !self.log.again(key, 1) {
            let mut party = self.at.party(lane, site, "panicked");
            let at = &mut party.location;
            if at.file.as_deref() == Some(file) && at.line != line {
                (at.line, at.column) = (line, 0);
            }
            let message = format!("{}: {message}", party.label);
            self.log.first(key, 1, lane, fault(FaultKind::Trap, message, vec![party], cure));
        }
        Stop::Fault
    }
}
