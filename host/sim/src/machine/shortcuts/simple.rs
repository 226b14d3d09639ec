//! The short cuts that remember nothing: arithmetic on rows, special registers, shuffles and barriers.

use super::{InlineCache, Run, Sprint};
use crate::deltas::Compressed;
use crate::home::{Home, RESULT};
use crate::kernel::instruction::{Op, Shuffle, Special};
use crate::kernel::layout::{Placed, Shortcut};
use crate::lanes::{Lanes, up_to};
use crate::machine::collective;
use crate::machine::warp::Warp;
use crate::rows::{Words, avx2_or, vectorised};
use crate::threads::Paths;

pub fn of(shortcut: Shortcut) -> Run {
    match shortcut {
        Shortcut::Arithmetic | Shortcut::OnIndices => |sprint, placed, _| in_rows(sprint, placed),
        Shortcut::Special => special,
        Shortcut::Shuffle(_) => |sprint, placed, _| shuffle(sprint, placed),
        Shortcut::WarpBarrier => sync_warp,
        _ => |_, _, _| false,
    }
}

fn special(sprint: &mut Sprint, placed: &Placed, _: &mut InlineCache) -> bool {
    sprint.go_to(placed);
    let at = sprint.at();
    let value = match at.instruction.op {
        Op::Special(Special::Thread(axis)) => sprint.warp.position[axis],
        Op::Special(it) => Some(Compressed::uniform(at.uniform_special(it, sprint.lanes).into())),
        Op::LocalAddress { parameters, offset } => {
            let address = at.path.local_address(parameters, offset);
            let is_wide = placed.homes[4].is_wide();
            Some(Compressed::uniform(if is_wide { address } else { (address as u32).into() }))
        }
        _ => None,
    };
    let Some(value) = value else { return false };
    sprint.rows.write_compressed(placed.homes[4], sprint.writable, value);
    true
}

/// Whether the whole warp is here, and names itself.
#[inline(always)]
fn is_whole_warp(sprint: &Sprint, mask: Home) -> bool {
    sprint.lanes == Lanes::ALL
        && matches!(sprint.rows.uniform(mask, Lanes::ALL), Some(mask) if mask as u32 == u32::MAX)
}

fn sync_warp(sprint: &mut Sprint, placed: &Placed, _: &mut InlineCache) -> bool {
    let is_whole = is_whole_warp(sprint, placed.homes[0]);
    if is_whole {
        sprint.watchdog.note_collective();
        sprint.order().sync_lanes(Lanes::ALL);
    }
    is_whole
}

/// At a barrier of the block. If it says yes, the path waits there.
#[inline(never)]
pub fn arrive(sprint: &mut Sprint, placed: &Placed) -> bool {
    sprint.go_to(placed);
    let Warp { ids, paths: Paths { running, .. }, knowledge, .. } = &mut *sprint.warp;
    let number = sprint.rows.uniform(placed.homes[0], running.lanes);
    let (Some(number), true) = (number, knowledge.has_only_its_clock(running.lanes)) else {
        return false;
    };
    let Some(wait) = sprint.barriers.try_join(ids, running, number as u32 as usize, sprint.alive)
    else {
        return false;
    };
    running.wait = wait;
    sprint.timeline.tick();
    true
}

vectorised!(
    /// For arithmetic that names an index register, or has to spare the lanes of other paths.
    pub fn in_rows(sprint: &mut Sprint, placed: &Placed) -> bool {
        let (rows, entry, homes @ &[.., result]) =
            (&mut sprint.rows, placed.entry(), &placed.homes);
        if placed.shortcut != Shortcut::Arithmetic {
            for &home in &homes[..4] {
                rows.expand(home);
            }
        }
        if sprint.writable == Lanes::ALL || !result.is_kept() {
            rows.decompress(result, Lanes::ALL);
            return entry.run(rows.file, homes, rows.frame, result.at(rows.frame));
        }
        let is_sure = entry.run(rows.file, homes, rows.frame, RESULT);
        if is_sure {
            rows.copy(Home::result(result.is_wide()), result, sprint.lanes)
        }
        is_sure
    }

    fn shuffle(sprint: &mut Sprint, placed: &Placed) -> bool {
        let [mask, values, distances, limits, result] = placed.homes;
        let (Shortcut::Shuffle(way), Some(limits), true) =
            (placed.shortcut, sprint.rows.uniform(limits, Lanes::ALL), is_whole_warp(sprint, mask))
        else {
            return false;
        };
        let rows = &mut sprint.rows;
        let distances = match rows.uniform(distances, Lanes::ALL) {
            Some(distance) => [distance as u32; 32],
            None => rows.words(distances),
        };
        let sources = match way {
            Shuffle::Up => sources(Shuffle::Up, &distances, limits),
            Shuffle::Down => sources(Shuffle::Down, &distances, limits),
            Shuffle::Butterfly => sources(Shuffle::Butterfly, &distances, limits),
            Shuffle::Index => sources(Shuffle::Index, &distances, limits),
        };
        let values = rows.words(values);
        let shuffled = avx2_or!(
            {
                use std::arch::x86_64::*;
                let octets: [__m256; 4] = bytemuck::cast(values);
                // The low 3 bits of a source pick from each octet, and the next 2 pick the octet.
                let pick = |sources: __m256i| {
                    let from = |octet: usize| _mm256_permutevar8x32_ps(octets[octet], sources);
                    let is_odd = bytemuck::cast(_mm256_slli_epi32::<28>(sources));
                    let is_upper = bytemuck::cast(_mm256_slli_epi32::<27>(sources));
                    let lower = _mm256_blendv_ps(from(0), from(1), is_odd);
                    _mm256_blendv_ps(lower, _mm256_blendv_ps(from(2), from(3), is_odd), is_upper)
                };
                let [a, b, c, d] = bytemuck::cast(sources);
                bytemuck::cast([pick(a), pick(b), pick(c), pick(d)])
            },
            sources.map(|source| values[source as usize % 32]),
        );
        rows.write_words(result, Lanes::ALL, &shuffled);
        sprint.watchdog.note_collective();
        true
    }
);

/// The lane that each reads from. Each way gets a loop of its own.
#[inline(always)]
fn sources(way: Shuffle, distances: &Words, limits: u64) -> Words {
    let mut sources = [0; 32];
    for lane in up_to::<32>() {
        let source = collective::shuffle_source(way, lane as u32, distances[lane], limits as u32);
        sources[lane] = if source < 32 { source } else { lane as u32 };
    }
    sources
}
