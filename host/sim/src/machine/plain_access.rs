//! A plain `ld` or `st` on the [fast path](super::fast_path), straight from and to its registers.
//!
//! These are a quarter of most kernels' instructions, so each remembers the array that it used last,
//! and the commonest reads are checked in a few steps.

use warplab_ptx::Type;
use warplab_ptx::syntax::Space;

use super::fast_path::{self, Target};
use super::parts::Core;
use super::port::pick;
use super::state::{Cluster, Common};
use crate::checks::races;
use crate::kernel::instruction::{Instruction, MemoryOp, Op};
use crate::kernel::layout::{Home, Placed};
use crate::lanes::Lanes;
use crate::memory::{Class, Mover, RegionId, Spread, address, moving};
use crate::report::Action;
use crate::rows::{self, Words, vectorised};
use crate::threads::{At, Rows};

/// Says whether it made the access.
#[inline(always)]
pub fn try_access(
    core: &mut Core,
    instruction: &Instruction,
    placed: &Placed,
    lanes: Lanes,
) -> bool {
    let Op::Memory(op) = &instruction.op else { return false };
    let is_made = match (op.space, op.action) {
        (Space::Local, _) => in_stack(core, instruction, op, &placed.homes, lanes),
        (_, Action::Read) => in_array::<true>(core, instruction, op, &placed.homes, lanes),
        _ => in_array::<false>(core, instruction, op, &placed.homes, lanes),
    };
    if is_made && op.action == Action::Write {
        core.common.results.count_store(core.warp.paths.running.pc, lanes);
    }
    is_made
}

vectorised!(
    fn in_array<const READS: bool>(
        core: &mut Core,
        instruction: &Instruction,
        op: &MemoryOp,
        homes: &[Home; 5],
        lanes: Lanes,
    ) -> bool {
        let (pc, size, mut room) =
            (core.warp.paths.running.pc, (op.count * op.ty.bytes()) as u32, None);
        let first = op.addressing()(core.rows().lane(homes[0], lanes.first()));
        let mut target = core.common.targets[pc as usize];
        let offset = match target.offset(first, size) {
            Some(offset) => offset,
            None if first >> address::WINDOW_BITS == address::LOCAL_WINDOW => {
                return in_stack(core, instruction, op, homes, lanes);
            }
            None => {
                target = aim(core, instruction, op, first);
                let Some(offset) = target.offset(first, size) else { return false };
                offset
            }
        };
        let Some(spread) = Spread::new(
            core.rows().addresses(homes[0]),
            lanes,
            [offset, size],
            target.length as usize,
            &mut room,
        ) else {
            return false;
        };
        let is_cleared = READS && is_plain_read(core, op, target.id, &spread);
        if !is_cleared && !clear(core, instruction, op, target.id, &spread) {
            return false;
        }

        let (Common { global, viewers, .. }, Cluster { shared, registers, .. }) =
            (&mut *core.common, &mut *core.cluster);
        let (region, frame) = (
            pick(global, shared, target.id).0,
            registers.start_of(core.warp.ids.warp, &core.warp.paths.running.frame),
        );
        if let Some(meter) = &mut viewers.meter {
            let at = At {
                grid: core.grid,
                ids: &core.warp.ids,
                path: &core.warp.paths.running,
                instruction,
            };
            meter.spread(at, region.memory, op.action, &spread, false);
        }
        let (rows, home) = (&mut Rows { file: registers.file(), frame }, homes[1]);
        let is_one_word = size <= 4 && op.count == 1 && !home.is_wide();
        let spares_some = lanes != Lanes::ALL && (home.is_kept() || instruction.guard.is_some());
        if READS && is_one_word && size == 4 && !spares_some {
            moving::load_word(&spread, &region.bytes, rows::narrow_mut(rows.file, home.at(frame)));
        } else if READS {
            load(&spread, &region.bytes, op.ty, rows, &homes[1..=op.count]);
        } else if is_one_word {
            moving::store(
                &spread,
                region.bytes_mut(),
                std::slice::from_ref(rows::narrow(rows.file, home.at(frame))),
            );
        } else {
            moving::store(&spread, region.bytes_mut(), &pack(op.ty, rows, &homes[1..=op.count]));
        }
        true
    }

    fn clear(
        core: &mut Core,
        instruction: &Instruction,
        op: &MemoryOp,
        id: RegionId,
        spread: &Spread,
    ) -> bool {
        let (mut port, operands, _) = core.port(instruction);
        let uses_all =
            op.usage.unread == 0 && !(spread.lanes - super::access::users(&operands, op)).any();
        let class = if op.action == Action::Read { Class::Read } else { Class::Write };
        port.clear(id, spread, (class, Mover::Threads), uses_all)
    }
);

#[cold]
#[inline(never)]
fn aim(core: &mut Core, instruction: &Instruction, op: &MemoryOp, address: u64) -> Target {
    let target = core
        .port(instruction)
        .0
        .aim(address, op.action, op.count * op.ty.bytes())
        .unwrap_or(Target::NONE);
    // Which array an address names depends on the block's rank, and an allocation may be freed.
    let is_lasting = match target.id {
        RegionId::Shared(_) => core.grid.shape.blocks_per_cluster == 1,
        RegionId::Global(_) => !core.grid.kernel.uses_heap,
    };
    if is_lasting {
        core.common.targets[core.warp.paths.running.pc as usize] = target;
    }
    target
}

/// Clears a read of a buffer that is only read, or of a shared array that has only been since the last barrier.
#[inline(always)]
fn is_plain_read(core: &mut Core, op: &MemoryOp, id: RegionId, spread: &Spread) -> bool {
    let Cluster { shared, timeline, .. } = &mut *core.cluster;
    let (region, shadow) = pick(core.common.global, shared, id);
    if fast_path::meets_unset(shadow, spread) {
        return false;
    } else if !races::has_backlog(core.grid, region) {
        return fast_path::is_free_to_read(region, shadow, spread);
    }
    shadow.backlog.settle(timeline.settled[0]);
    let may_wait = shadow.backlog.has_only_reads()
        && core.warp.knowledge.is_only_of_barriers(spread.lanes)
        && op.usage.takes_all();
    if may_wait {
        let (agent, site) =
            (core.warp.ids.agent(0), core.warp.paths.running.site(core.grid.program));
        shadow.history.fit(region, spread.size as usize);
        shadow.backlog.push(spread, Class::Read, agent, timeline.now, site);
    }
    may_wait
}

vectorised!(
    fn in_stack(
        core: &mut Core,
        instruction: &Instruction,
        op: &MemoryOp,
        homes: &[Home; 5],
        lanes: Lanes,
    ) -> bool {
        let (port, operands, _) = core.port(instruction);
        let (at, mut rows, size, mut room) =
            (port.order.at, operands.rows, op.count * op.ty.bytes(), None);
        let first = op.addressing()(rows.lane(homes[0], lanes.first()));
        let Some((area, offset @ 0..)) = at.path.locate_local(at.grid.program, first) else {
            return false;
        };
        let is_plain = !matches!(op.space, Space::Global | Space::Constant)
            && area.start.is_multiple_of(4)
            && offset as usize & (size - 1) == 0
            && !port.viewers.any()
            && !port.routes.is_new_to_local(at);
        let spread = Spread::new(
            rows.addresses(homes[0]),
            lanes,
            [offset as u32, size as u32],
            area.len(),
            &mut room,
        );
        let Some(spread) = spread.filter(|_| is_plain) else { return false };
        let (elements, mut loaded) = (&homes[1..=op.count], [0; 32]);
        match (op.action, elements) {
            (Action::Write, &[home]) if size <= 4 => {
                port.stacks.store(area.start, &spread, &[rows.words(home)])
            }
            (Action::Write, _) => {
                port.stacks.store(area.start, &spread, &pack(op.ty, &rows, elements))
            }
            (_, &[home]) if size == 4 && !home.is_wide() => {
                if !port.stacks.load(area.start, &spread, std::slice::from_mut(&mut loaded)) {
                    return false;
                }
                rows.write_words(home, lanes, &loaded)
            }
            _ => {
                let mut words = [[0; 32]; 4];
                if !port.stacks.load(area.start, &spread, &mut words) {
                    return false;
                }
                unpack(&words, op.ty, &mut rows, elements, lanes)
            }
        }
        port.viewers.meter.iter_mut().for_each(|meter| meter.reached_stack(at.path));
        true
    }

    fn load(spread: &Spread, bytes: &[u8], ty: Type, rows: &mut Rows, elements: &[Home]) {
        let mut words = [[0; 32]; 4];
        moving::load(spread, bytes, &mut words);
        match ty.bytes() == 4 && elements.iter().all(|home| !home.is_wide()) {
            true => {
                for (&home, words) in elements.iter().zip(&words) {
                    rows.write_words(home, spread.lanes, words)
                }
            }
            false => unpack(&words, ty, rows, elements, spread.lanes),
        }
    }

    /// From the words of a lane's bytes to the registers of its elements.
    fn unpack(words: &[Words; 4], ty: Type, rows: &mut Rows, elements: &[Home], lanes: Lanes) {
        for (element, &home) in elements.iter().enumerate() {
            let (word, spare) =
                (element * ty.bytes() / 4, 32u32.saturating_sub(8 * ty.bytes() as u32));
            let on_top =
                |lane: usize| words[word][lane] << (spare - (element * ty.bytes() % 4 * 8) as u32);
            let values = match ty.is_signed() {
                true => rows::of(|lane| (on_top(lane) as i32 >> spare) as u32),
                false => rows::of(|lane| on_top(lane) >> spare),
            };
            if !home.is_wide() {
                rows.write_words(home, lanes, &values);
                continue;
            }
            let upper = match ty.is_signed() {
                _ if ty.bytes() == 8 => words[word + 1],
                true => rows::of(|lane| (values[lane] as i32 >> 31) as u32),
                false => [0; 32],
            };
            let row = rows::of(|lane| u64::from(values[lane]) | u64::from(upper[lane]) << 32);
            rows::blend(rows::wide_mut(rows.file, home.at(rows.frame)), &row, lanes);
        }
    }

    /// The reverse.
    fn pack(ty: Type, rows: &Rows, elements: &[Home]) -> [Words; 4] {
        let mut words = [[0; 32]; 4];
        for (element, &home) in elements.iter().enumerate() {
            let (word, shift) = (element * ty.bytes() / 4, element * ty.bytes() % 4 * 8);
            if ty.bytes() == 8 {
                let row = rows.row(home);
                words[word] = rows::of(|lane| row[lane] as u32);
                words[word + 1] = rows::of(|lane| (row[lane] >> 32) as u32);
            } else {
                let (values, kept) = (rows.words(home), u32::MAX >> (32 - 8 * ty.bytes()));
                words[word] = rows::of(|lane| words[word][lane] | (values[lane] & kept) << shift);
            }
        }
        words
    }
);
