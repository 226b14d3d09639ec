//! Accesses to local memory: each thread's stack of variables and call parameters.

use std::ops::Range;

use crate::checks::taint::{self, Mark, Marks, Origin};
use crate::checks::{Reporter, Taint, bounds};
use crate::lanes::Lanes;
use crate::memory::Request;
use crate::report::Action;
use crate::rows::Row;
use crate::threads::{Byte, Stacks};
use crate::views::Viewers;

/// The running warp's.
pub struct Local<'a> {
    pub reporter: Reporter<'a>,
    pub stacks: &'a mut Stacks,
    pub taint: &'a mut Taint,
    pub viewers: &'a mut Viewers,
}

impl Local<'_> {
    pub fn transfer(&mut self, request: &Request, rows: &mut [Row], marks: &mut Marks) {
        let (at, &Request { ty, count, action, .. }) = (self.reporter.at, request);
        self.viewers.tell(at, request.lanes, |viewer, event| viewer.reached_stack(event, request));
        self.viewers.meter.iter_mut().for_each(|meter| meter.reached_stack(at.path));
        for lane in request.lanes.iter() {
            let Some((area, offset)) =
                at.path.locate_local(at.grid.program, request.addresses[lane])
            else {
                return bounds::report_wild(&mut self.reporter, request);
            };
            if !bounds::admit_local(&mut self.reporter, request, lane, offset, area.len()) {
                continue;
            }
            for (element, mark) in marks.iter_mut().enumerate().take(count) {
                let first = area.start + offset as usize + element * ty.bytes();
                let place = first..first + ty.bytes();
                self.viewers.tell(at, Lanes::only(lane), |viewer, event| {
                    viewer.local(event, action, element, first)
                });
                let bytes = || place.clone().map(|byte| self.stacks.peek(lane, byte));
                let old =
                    ty.extend(bytes().rev().fold(0, |all, it| all << 8 | u64::from(it.value)));
                if action == Action::Read {
                    rows[element][lane] = old;
                    if !bytes().all(|byte| byte.is_defined) {
                        let loaded = self.undefined_bits(lane, area.start, place);
                        loaded
                            .source()
                            .inspect(|&it| mark.add(lane, ty.extend(loaded.bits(lane)), it));
                    }
                    continue;
                }
                let mut new = rows[element][lane];
                if let Some(update) = request.update {
                    let other = std::mem::replace(&mut rows[count + element][lane], old);
                    new = update.apply([old, new, other, 0]);
                }
                let undefined = mark.bits(lane).to_le_bytes();
                for (n, value) in new.to_le_bytes().into_iter().enumerate().take(ty.bytes()) {
                    self.stacks.poke(
                        lane,
                        first + n,
                        Byte { value, is_defined: undefined[n] == 0 },
                    );
                }
                if mark.lanes().any() {
                    self.taint.stack(lane).store(place, (mark, lane), |_| {});
                }
            }
        }
    }

    /// Of up to 8 bytes of a lane's stack, in the area that begins at `start`.
    #[cold]
    pub fn undefined_bits(&mut self, lane: usize, start: usize, bytes: Range<usize>) -> Mark {
        let (mut mark, origin) = (Mark::default(), Origin::Load { site: self.reporter.at.site() });
        let (index, is_unset) =
            ((bytes.start - start) / bytes.len(), |it| !self.stacks.peek(lane, it).is_defined);
        let add = |bits, source| mark.add(lane, bits, source);
        if self.taint.stack(lane).load((start, bytes), is_unset, origin, add) {
            taint::memory::note_unwritten_local(&mut self.reporter, lane, index);
        }
        mark
    }
}
