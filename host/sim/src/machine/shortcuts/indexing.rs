//! The short cut for arithmetic on index registers while they stay [compressed](crate::deltas).

use rustc_hash::FxHashMap;
use seq_macro::seq;

use super::simple::{self, in_rows};
use super::{InlineCache, Run, Sprint};
use crate::alu::indices::Forecast;
use crate::alu::whole_warp::Entry;
use crate::deltas::{Compressed, DeltasId, UNIFORM};
use crate::home::{Home, RESULT};
use crate::kernel::layout::{Placed, Shortcut};
use crate::lanes::Lanes;
use crate::rows::{self, vectorised};

/// An instruction that has brought so many deltas to the dictionary is taken to be no index's.
const MOST_NEW_DELTAS: u8 = 40;
/// One that has been asked so many different questions is taken never to hear one again.
const MOST_ANSWERS: usize = 256;

/// The deltas that an instruction gave the last time that they had to be worked out.
#[derive(Default)]
pub struct Memo {
    /// Zeros if nothing is known to decide them.
    key: Key,
    deltas: DeltasId,
    /// How often they were not in the dictionary.
    new_deltas: u8,
    /// Each warp of a block may ask another, as for `t / 20`. Boxed, to keep the inline cache small.
    earlier: Option<Box<FxHashMap<Question, Compressed>>>,
}

/// The operands' deltas, side by side, and the number that the result's are also decided by.
type Key = (u64, u64);

#[derive(PartialEq, Eq, Hash)]
enum Question {
    DecidedBy(Key),
    Operands([Compressed; 4]),
}

seq!(N in 0..256 {
    /// By the number of an instruction's entry.
    pub static SHORT_CUTS: [Run; 256] = [#(if Entry::forecast_inputs(N) > 0 { compute::<N> } else { without_forecast },)*];
});

fn compute<const N: usize>(sprint: &mut Sprint, placed: &Placed, cache: &mut InlineCache) -> bool {
    let (Sprint { rows, lanes, writable, .. }, memo) = (&mut *sprint, &cache.memo);
    if const { Entry::forecast_inputs(N) == 0 } {
        false
    } else {
        let (mut inputs, mut missing) = ([Compressed::uniform(0); 3], Lanes::NONE);
        for (input, &home) in
            inputs.iter_mut().zip(&placed.homes[..const { Entry::forecast_inputs(N) }])
        {
            let (value, held) = rows.compressed_part(home);
            (*input, missing) = (value, missing | (*lanes - held));
        }
        if missing.any() {
            return in_rows(sprint, placed);
        }
        let [a, b, c] = inputs;
        let all_deltas =
            u64::from(a.deltas) | u64::from(b.deltas) << 16 | u64::from(c.deltas) << 32;
        let (base, forecast) = placed.entry().forecast::<N>(inputs, rows.dictionary);
        let deltas = match forecast {
            Forecast::Deltas(deltas) => deltas,
            Forecast::DecidedBy(key) if memo.key == (all_deltas, key) => memo.deltas,
            Forecast::DecidedBy(key) => {
                return learn(sprint, placed, cache, Some(((all_deltas, key), base)));
            }
            Forecast::Unknown => return learn(sprint, placed, cache, None),
        };
        rows.write_compressed(placed.homes[4], *writable, Compressed { base, deltas });
        true
    }
}

fn without_forecast(sprint: &mut Sprint, placed: &Placed, cache: &mut InlineCache) -> bool {
    let (mut bases, mut all_deltas) = ([0; 4], UNIFORM);
    for (base, &home) in bases.iter_mut().zip(&placed.homes) {
        let Some(value) = sprint.rows.compressed(home, sprint.lanes) else {
            return in_rows(sprint, placed);
        };
        (*base, all_deltas) = (value.base, all_deltas | value.deltas);
    }
    if all_deltas != UNIFORM {
        return learn(sprint, placed, cache, None);
    }
    let Some(base) = placed.entry().apply(bases) else { return false };
    sprint.rows.write_compressed(placed.homes[4], sprint.writable, Compressed::uniform(base));
    true
}

vectorised!(
    /// Works out every lane, running or not, so that the deltas do not depend on which are.
    /// `forecast` is what decides them and lane 0's result, if those are known.
    fn learn(
        sprint: &mut Sprint,
        placed: &Placed,
        cache: &mut InlineCache,
        forecast: Option<(Key, u64)>,
    ) -> bool {
        let (rows, memo) = (&mut sprint.rows, &mut cache.memo);
        let (entry, known, mut homes) = (placed.entry(), rows.dictionary.len(), placed.homes);
        if memo.new_deltas > MOST_NEW_DELTAS {
            cache.run = simple::of(Shortcut::OnIndices);
            return in_rows(sprint, placed);
        } else if entry.is_comparison() {
            return in_rows(sprint, placed);
        }
        let earlier =
            Some(memo.earlier.get_or_insert_default()).filter(|it| it.len() < MOST_ANSWERS);
        let asked = match forecast {
            None => Question::Operands([0, 1, 2, 3].map(|it| rows.compressed_part(homes[it]).0)),
            Some((key, _)) => Question::DecidedBy(key),
        };
        let (key, base) = forecast.unzip();
        if let Some(&answer) = earlier.as_ref().and_then(|it| it.get(&asked)) {
            let base = base.unwrap_or(answer.base);
            (memo.key, memo.deltas) = (key.unwrap_or_default(), answer.deltas);
            rows.write_compressed(homes[4], sprint.writable, Compressed { base, ..answer });
            return true;
        }
        for (input, home) in homes[..entry.inputs()].iter_mut().enumerate() {
            let (Compressed { base, deltas }, _) = rows.compressed_part(*home);
            *home = Home::scratch(input, home.is_wide());
            let (at, deltas) = (home.at(0), &rows.dictionary[deltas]);
            match home.is_wide() {
                true => *rows::wide_mut(rows.file, at) = deltas.row(base),
                false => *rows::narrow_mut(rows.file, at) = deltas.words(base as u32),
            }
        }
        if !entry.run(rows.file, &homes, 0, RESULT) {
            return false;
        }
        let result = match homes[4].is_wide() {
            true => rows.dictionary.compress_row(rows::wide(rows.file, RESULT), memo.deltas),
            false => rows.dictionary.compress_words(rows::narrow(rows.file, RESULT), memo.deltas),
        };
        memo.new_deltas += u8::from(result.is_none() || rows.dictionary.len() > known);
        let Some(result) = result else { return in_rows(sprint, placed) };
        earlier.map(|it| it.insert(asked, result));
        (memo.key, memo.deltas) = (key.unwrap_or_default(), result.deltas);
        rows.write_compressed(homes[4], sprint.writable, result);
        true
    }
);
