//! Instructions that wait for a set of lanes, and pass values between them.

use std::rc::Rc;

use super::Step;
use super::core::{Core, Next, ZEROS};
use super::suspects::Cause;
use super::warp::{Path, Wait};
use crate::alu::Row;
use crate::lanes::Lanes;
use crate::ptx::instruction::{Collective, Instruction, Op, Shuffle, Vote};

/// Lanes that take part from one place in the code.
struct Member<'a> {
    lanes: Lanes,
    instruction: &'a Instruction,
    registers: usize,
}

impl Core<'_, '_> {
    pub(super) fn collective(
        &mut self,
        instruction: &Instruction,
        lanes: Lanes,
        collective: Collective,
    ) -> Step<Next> {
        let masks = self.input(instruction, 0);
        let named = lanes.iter().fold(Lanes::NONE, |named, lane| named | Lanes(masks[lane] as u32));
        let absent = (named & self.cluster.alive[self.warp.index]) - lanes;

        // Lanes in another arm of a branch may join in from an instruction of the same kind.
        let code = &self.run.program.code;
        let across_branches = !matches!(
            collective,
            Collective::Matrices { .. } | Collective::Mma { .. } | Collective::Wgmma(_)
        );
        let is_partner = |path: &Path| {
            let alike =
                matches!(code[path.pc as usize].op, Op::Collective(other) if other == collective);
            across_branches && alike && path.wait == Wait::Lanes && (path.lanes & absent).any()
        };
        let partners = self.warp.paths.iter().filter(|path| is_partner(path));
        if partners.fold(absent, |absent, path| absent - path.lanes).any() {
            return Ok(self.wait(lanes, Wait::Lanes));
        }
        let mut members = vec![Member { lanes, instruction, registers: self.path.frame.registers }];
        for path in self.warp.paths.extract_if(.., |path| is_partner(path)).collect::<Vec<_>>() {
            members.push(Member {
                lanes: path.lanes,
                instruction: &code[path.pc as usize],
                registers: path.frame.registers,
            });
            self.warp.park(Path { pc: path.pc + 1, wait: Wait::Ready, ..path });
        }

        match collective {
            Collective::Matrices { action, count, transpose } => {
                self.matrices(instruction, lanes, action, count, transpose)
            }
            Collective::Mma { ty, inner } => self.mma(instruction, lanes, ty, inner),
            Collective::Wgmma(wgmma) => self.wgmma(instruction, lanes, wgmma)?,
            _ => self.exchange(&members, collective),
        }
        Ok(Next::Following)
    }

    fn exchange(&mut self, members: &[Member], collective: Collective) {
        let mut inputs = [ZEROS; 4];
        let mut present = Lanes::NONE;
        for member in members {
            present |= member.lanes;
            for (gathered, &slot) in inputs.iter_mut().zip(&member.instruction.inputs) {
                let row = self.read_in(member.registers, slot);
                member.lanes.iter().for_each(|lane| gathered[lane] = row[lane]);
            }
        }
        let [masks, values, ..] = &inputs;
        let team = |lane: usize| Lanes(masks[lane] as u32) & present;
        if collective == Collective::Sync {
            for group in present.grouped_by(team) {
                let clock = Rc::new(self.release(group));
                group.iter().for_each(|lane| self.warp.known[lane] = clock.clone());
            }
            return;
        }

        let mut results = [ZEROS; 2];
        let mut sources = [0; 32];
        for lane in present.iter() {
            let team = team(lane);
            let (value, flag) = match collective {
                Collective::Shuffle(way) => {
                    let source = shuffle_source(way, lane, &inputs);
                    sources[lane] = source.unwrap_or(lane);
                    (values[sources[lane]], source.is_some())
                }
                Collective::Vote(vote) => {
                    let ayes = team.matching(|other| values[other] & 1 != 0);
                    let result = match vote {
                        Vote::All => (ayes == team).into(),
                        Vote::Any => ayes.any().into(),
                        Vote::Uniform => (ayes == team || !ayes.any()).into(),
                        Vote::Ballot | Vote::Count => ayes.0,
                    };
                    (result.into(), false)
                }
                Collective::MatchAny(ty) | Collective::MatchAll(ty) => {
                    let same = team.matching(|other| ty.extend(values[other] ^ values[lane]) == 0);
                    let counts = same == team || collective == Collective::MatchAny(ty);
                    (if counts { same.0.into() } else { 0 }, same == team)
                }
                Collective::Reduce(operation) => {
                    let total = team
                        .iter()
                        .map(|other| values[other])
                        .reduce(|a, b| operation.apply([a, b, 0, 0]));
                    (total.unwrap_or(0), false)
                }
                _ => (team.first() as u64, lane == team.first()),
            };
            (results[0][lane], results[1][lane]) = (value, flag.into());
        }

        let shuffled = matches!(collective, Collective::Shuffle(_));
        let inherited = members
            .iter()
            .filter(|_| shuffled)
            .find_map(|m| self.suspect_in(m.registers, m.instruction.inputs[1]));
        for &Member { lanes, instruction, registers } in members {
            for (&output, result) in instruction.outputs.iter().zip(&results) {
                self.write_in(registers, output, lanes, result);
                self.clear_suspicion(registers + output as usize, lanes);
            }
            let Some(output) =
                instruction.outputs.first().filter(|_| shuffled).map(|&r| registers + r as usize)
            else {
                continue;
            };
            if let Some((suspects, cause)) = inherited {
                self.suspect(output, lanes.matching(|lane| suspects.has(sources[lane])), cause);
            }
            let from_nobody = lanes.matching(|lane| !present.has(sources[lane]));
            if from_nobody.any() {
                self.suspect(output, from_nobody, Cause::AbsentLane { site: self.site() });
            }
        }
        if shuffled {
            self.notify(
                |observer, event| observer.shuffled(event, &sources),
                members[0].instruction,
                members[0].lanes,
            );
        }
    }
}

/// The lane to read from, unless it lies outside this lane's segment of the warp.
fn shuffle_source(
    way: Shuffle,
    lane: usize,
    [_, _, distances, limits]: &[Row; 4],
) -> Option<usize> {
    let (distance, limit, segment) = (
        distances[lane] as usize % 32,
        limits[lane] as usize % 32,
        (limits[lane] >> 8) as usize % 32,
    );
    let (start, bound) = (lane & segment, lane & segment | limit & !segment);
    match way {
        Shuffle::Up => lane.checked_sub(distance).filter(|&source| source >= bound),
        Shuffle::Down => Some(lane + distance).filter(|&source| source <= bound),
        Shuffle::Butterfly => Some(lane ^ distance).filter(|&source| source <= bound),
        Shuffle::Index => Some(start | distance & !segment).filter(|&source| source <= bound),
    }
}
