//! Instructions that wait for a set of lanes, and pass values between them.

use warplab_ptx::Type;

use crate::checks::taint::{Grade, Mark, Origin, Source};
use crate::checks::{Order, Taint};
use crate::kernel::instruction::{Collective, Instruction, Op, Program, Shuffle, Vote};
use crate::lanes::Lanes;
use crate::rows::{self, Words, vectorised};
use crate::threads::{Frame, Operands, Path, Paths, Wait, park};
use crate::views::Viewers;

/// Lanes that take part from one place in the code.
#[derive(Clone, Copy)]
pub struct Member<'a> {
    lanes: Lanes,
    instruction: &'a Instruction,
    frame: Frame,
}

/// Those who take part from other paths, or None while some that are `alive` are still to come.
/// They are sent on past their instructions.
pub fn gather<'a>(
    program: &'a Program,
    paths: &mut Paths,
    operands: &mut Operands,
    [lanes, alive]: [Lanes; 2],
    collective: Collective,
) -> Option<Vec<Member<'a>>> {
    let own_masks = operands.words(0);
    let own_mask = |lane: usize| Lanes(own_masks[lane]) & alive;
    let absent = lanes.iter().fold(Lanes::NONE, |named, lane| named | own_mask(lane)) - lanes;
    let instruction = |path: &Path| &program.code[path.pc as usize];
    // Lanes in another arm of a branch may join in from an instruction of the same kind and mask.
    let mut has_same_mask = |path: &Path| {
        let theirs =
            operands.of(instruction(path), &path.frame).lane(0, (path.lanes & absent).first());
        lanes.iter().any(|lane| own_mask(lane) == Lanes(theirs as u32) & alive)
    };
    let mut is_partner = |path: &Path| {
        matches!(instruction(path).op, Op::Collective(other) if other == collective)
            && !collective.needs_whole_warp()
            && path.wait == Wait::Lanes
            && (path.lanes & absent).any()
            && has_same_mask(path)
    };
    let partners = paths.parked.iter().filter(|path| is_partner(path));
    if partners.fold(absent, |absent, path| absent - path.lanes).any() {
        return None;
    }
    let mut members = Vec::new();
    for path in paths.parked.extract_if(.., |path| is_partner(path)).collect::<Vec<_>>() {
        members.push(Member {
            lanes: path.lanes,
            instruction: instruction(&path),
            frame: path.frame,
        });
        park(&mut paths.parked, Path { pc: path.pc + 1, wait: Wait::Ready, ..path });
    }
    Some(members)
}

/// A shuffle, a vote, a match, a reduction, an election or a warp's barrier.
pub struct Exchange<'a> {
    pub operands: Operands<'a>,
    pub order: Order<'a>,
    pub taint: &'a mut Taint,
    pub viewers: &'a mut Viewers,
}

vectorised!(
    /// For the running `lanes`, and the members from other paths.
    pub fn exchange(
        exchange: &mut Exchange,
        lanes: Lanes,
        others: &[Member],
        collective: Collective,
    ) {
        let at = exchange.order.at;
        let own = [Member { lanes, instruction: at.instruction, frame: at.path.frame }];
        let members = if others.is_empty() { &own[..] } else { &[&own, others].concat() };
        exchange.run(members, collective)
    }
);

impl Exchange<'_> {
    #[inline(always)]
    fn run(&mut self, members: &[Member], collective: Collective) {
        let present = members.iter().fold(Lanes::NONE, |all, member| all | member.lanes);
        let (masks, mut values) = (self.gathered(members, 0), self.gathered(members, 1));
        if present != Lanes::ALL {
            rows::blend(&mut values, &[0; 32], Lanes::ALL - present);
        }
        let team = |lane: usize| Lanes(masks[lane]) & present;
        let (mut results, mut flags, mut mark) = ([0; 32], Lanes::NONE, Mark::default());
        if let Collective::Shuffle(way) = collective {
            let (distances, limits) = (self.gathered(members, 2), self.gathered(members, 3));
            let sources: Words =
                rows::of(|lane| shuffle_source(way, lane as u32, distances[lane], limits[lane]));
            if members.iter().any(|member| member.instruction.outputs.len() > 1) {
                flags = present.matching(|lane| sources[lane] < 32);
            }
            let sources: Words =
                rows::of(|lane| if sources[lane] < 32 { sources[lane] } else { lane as u32 });
            results = rows::of(|lane| values[sources[lane] as usize % 32]);
            let absent = present.matching(|lane| team(lane).0 >> (sources[lane] % 32) & 1 == 0);
            if absent.any()
                || members.len() > 1
                || self.taint.of_input(&self.operands, 1).lanes().any()
            {
                mark = self.shuffled_mark(members, &sources, present, absent);
            }
            self.viewers.tell(self.order.at, members[0].lanes, |viewer, event| {
                viewer.shuffled(event, &sources.map(|it| it as usize))
            });
        } else if rows::are_zero(Lanes::ALL, |lane| !team(lane).0) {
            (results, flags) = self.answer(members, collective, [Lanes::ALL; 2], &values);
        } else {
            // A whole team gets one answer, which is worked out once.
            for group in present.grouped_by(team) {
                let (answer, flagged) =
                    self.answer(members, collective, [group, team(group.first())], &values);
                rows::blend(&mut results, &answer, group);
                flags |= flagged & group;
            }
        }
        for Member { lanes, instruction, frame } in members {
            let mut operands = self.operands.of(instruction, frame);
            for output in operands.outputs() {
                let (words, mark) = match output {
                    0 => (&results, &mark),
                    _ => (&rows::of(|lane| flags.has(lane).into()), Mark::NONE),
                };
                operands.write_words(output, *lanes, words);
                self.taint.write(&operands, output, *lanes, mark);
            }
        }
    }

    /// An input of all the members.
    #[inline(always)]
    fn gathered(&mut self, members: &[Member], input: usize) -> Words {
        let mut all = self.operands.words(input);
        for Member { lanes, instruction, frame } in &members[1..] {
            rows::blend(&mut all, &self.operands.of(instruction, frame).words(input), *lanes);
        }
        all
    }

    /// For a group of lanes that name one team. The second part is their other result, a predicate.
    #[inline(always)]
    fn answer(
        &mut self,
        members: &[Member],
        collective: Collective,
        [group, team]: [Lanes; 2],
        values: &Words,
    ) -> (Words, Lanes) {
        let answer = match collective {
            Collective::Sync => {
                self.order.sync_lanes(group);
                0
            }
            Collective::Vote(vote) => {
                let ayes = team.matching(|other| values[other] & 1 != 0);
                match vote {
                    Vote::All => (ayes == team).into(),
                    Vote::Any => ayes.any().into(),
                    Vote::Uniform => (ayes == team || !ayes.any()).into(),
                    Vote::Ballot | Vote::Count => ayes.0,
                }
            }
            Collective::MatchAny(ty) | Collective::MatchAll(ty) => {
                let mut answers = [0; 32];
                let keys = self.keys(members, ty);
                for same in team.grouped_by(|lane| keys[lane]) {
                    if same == team {
                        return ([team.0; 32], team);
                    } else if collective == Collective::MatchAny(ty) {
                        rows::blend(&mut answers, &[same.0; 32], same);
                    }
                }
                return (answers, Lanes::NONE);
            }
            Collective::Reduce(operation) => {
                let (terms, combine) =
                    (team.iter().map(|it| values[it].into()), operation.combiner());
                terms.reduce(|a, b| combine([a, b, 0, 0])).unwrap_or(0) as u32
            }
            _ => return ([team.first() as u32; 32], Lanes::only(team.first())),
        };
        ([answer; 32], Lanes::NONE)
    }

    /// What a match compares, which may have 64 bits.
    fn keys(&mut self, members: &[Member], ty: Type) -> [u64; 32] {
        let mut keys = [0; 32];
        for Member { lanes, instruction, frame } in members {
            let row = self.operands.of(instruction, frame).input(1);
            rows::blend(&mut keys, &rows::of(|lane| ty.extend(row[lane])), *lanes);
        }
        keys
    }

    /// The undefined bits that each lane gets. The `absent` lanes read from one that takes no part.
    fn shuffled_mark(
        &mut self,
        members: &[Member],
        sources: &Words,
        present: Lanes,
        absent: Lanes,
    ) -> Mark {
        let (at, mut mark) = (self.order.at, Mark::default());
        for member in members {
            let sent = self.taint.read(at, &self.operands.of(member.instruction, &member.frame), 1);
            let Some(source) = sent.source() else { continue };
            for lane in present.iter().filter(|&lane| member.lanes.has(sources[lane] as usize)) {
                mark.add(lane, sent.bits(sources[lane] as usize), source);
            }
        }
        let origin =
            Origin::AbsentLane { site: at.site(), warp: at.ids.warp_in_block as u8, lanes: absent };
        let source = Source { origin, grade: Grade::Computed };
        absent.iter().for_each(|lane| mark.add(lane, u64::MAX, source));
        mark
    }
}

/// The lane to read from, or a number past all lanes if that lies outside this lane's segment of the warp.
#[inline(always)]
pub fn shuffle_source(way: Shuffle, lane: u32, distance: u32, limits: u32) -> u32 {
    let (distance, limit, segment) = (distance % 32, limits % 32, (limits >> 8) % 32);
    let (start, bound) = (lane & segment, lane & segment | limit & !segment);
    let source = match way {
        Shuffle::Up => lane.wrapping_sub(distance),
        Shuffle::Down => lane + distance,
        Shuffle::Butterfly => lane ^ distance,
        Shuffle::Index => start | distance & !segment,
    };
    let is_inside = if way == Shuffle::Up { source >= bound } else { source <= bound };
    if is_inside { source } else { u32::MAX }
}
