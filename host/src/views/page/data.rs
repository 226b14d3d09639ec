//! A run as the JSON that `script/run.d.ts` describes.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use serde_json::{Value, json};
use warplab_estimate::Estimate;
use warplab_ptx::{Location, Module};
use warplab_runtime::raw::Description;
use warplab_sim::{Action, Entry, Fault, FaultKind, Means, Memory, Pattern, Recording};

use super::arrays::{self, FirstUse};
use crate::learn::Objection;
use crate::views::estimate;
use crate::views::reply::Status;
use crate::views::sources::Sources;
use crate::work::SharedTile;

pub struct Page<'a> {
    pub recording: &'a Recording,
    /// Whether only enough ran for an estimate. Nothing is recorded then.
    pub is_sample: bool,
    pub estimate: Option<&'a Estimate>,
    pub launches: Vec<Launched<'a>>,
    pub buffers: &'a [Description],
    pub faults: Vec<&'a Fault>,
    pub warnings: Vec<&'a Fault>,
    pub objections: &'a [Objection],
    /// The grid and the block, if there is only one launch.
    pub shape: Option<String>,
    pub verdict: (Status, String),
    /// Whether the command that wrote the page has `--only-block` and `--source`.
    pub takes_flags: bool,
    /// Where the kernel starts in its source. The PTX of an empty kernel does not say.
    pub known_start: Option<Location>,
    pub only_block: Option<[u32; 3]>,
    pub sources: &'a Sources,
}

pub struct Launched<'a> {
    pub entry: &'a str,
    pub grid: [u32; 3],
    pub module: &'a Module,
    pub tiles: &'a [SharedTile],
}

impl Page<'_> {
    pub fn json(&self) -> Value {
        let Recording { arrays, locations, blocks, total_blocks, started_blocks, entries } =
            self.recording;
        let (mut patterns, mut values) = (Table::default(), Table::default());
        let entries: Vec<_> =
            entries.iter().filter_map(|it| entry(it, &mut patterns, &mut values)).collect();
        let launches: BTreeMap<_, _> = (blocks.iter().map(|block| block.launch))
            .map(|n| (n, json!({"entry": self.launches[n].entry, "grid": self.launches[n].grid})))
            .collect();
        let blocks = blocks
            .iter()
            .map(|it| json!({"launch": it.launch, "position": it.block, "size": it.size}));
        let regions = arrays.iter().map(|array| {
            json!({
                "name": array.name,
                "isShared": array.memory == Memory::Shared,
                "isBuffer": array.buffer.is_some(),
                "bytes": array.bytes,
                "start": array.start,
            })
        });
        let faults = self.faults.iter().map(|fault| self.fault(fault, false));
        let warnings = self.warnings.iter().map(|warning| self.fault(warning, true));
        let objections = self.objections.iter().map(|it| self.objection(it));
        let texts = self.texts();
        let mut run = json!({
            "shape": self.shape,
            "status": self.verdict.0,
            "verdict": self.verdict.1,
            "isSample": self.is_sample,
            "takesFlags": self.takes_flags,
            "kernels": self.kernels(),
            "start": self.start().map(|location| self.place(&location)),
            "launches": launches,
            "launchCount": self.launches.len(),
            "totalBlocks": total_blocks,
            "startedBlocks": started_blocks,
            "onlyBlock": self.only_block,
            "blocks": blocks.collect::<Vec<_>>(),
            "regions": regions.collect::<Vec<_>>(),
            "arrays": arrays::describe(arrays, self.buffers, &self.first_uses(&texts)),
            "places": locations.iter().map(|location| self.place(location)).collect::<Vec<_>>(),
            "sources": texts,
            "estimate": self.estimate.map(|estimate| self.time(estimate)),
            "faults": faults.chain(objections).chain(warnings).collect::<Vec<_>>(),
        });
        // These are large, and `json!` would copy them.
        run["patterns"] = patterns.items.into_iter().map(pattern).collect();
        run["values"] = values.items.into_iter().map(hex).collect();
        run["entries"] = entries.into();
        run
    }

    /// Each name once, in the order of the launches.
    fn kernels(&self) -> Vec<&str> {
        let mut seen = HashSet::new();
        self.launches.iter().map(|it| it.entry).filter(|&name| seen.insert(name)).collect()
    }

    /// Where the first kernel starts, for a page on which no step leads to a line.
    fn start(&self) -> Option<Location> {
        let Launched { entry, module, .. } = self.launches.first()?;
        let lines = &module.entry(entry).ok()?.lines;
        let in_source = lines.clone().find_map(|line| module.source_of(line));
        Some(
            in_source.or(self.known_start.clone()).unwrap_or_else(|| module.locate(*lines.start())),
        )
    }

    fn time(&self, it: &Estimate) -> Value {
        let lines =
            it.lines.iter().map(|it| json!({"place": self.place(&it.location), "share": it.share}));
        json!({
            "words": [estimate::headline(it), estimate::explanation(it, self.sources)],
            "waste": estimate::advice(it.waste.as_ref(), self.sources),
            "lines": lines.collect::<Vec<_>>(),
            "seconds": it.seconds,
            "operations": it.operations,
            "dramBytes": it.dram_bytes,
            "peak": it.peak_operations,
            "bandwidth": warplab_estimate::h100::DRAM_BANDWIDTH,
        })
    }

    fn file<'l>(&'l self, location: &'l Location) -> &'l str {
        location.file.as_deref().unwrap_or(self.sources.ptx_name())
    }

    fn place(&self, location: &Location) -> Value {
        json!({"file": self.file(location), "line": location.line, "isPtx": location.file.is_none()})
    }

    /// Each file that the page has a line of.
    fn texts(&self) -> BTreeMap<String, Option<String>> {
        // A line of PTX does not say which module it is in.
        let modules: Vec<_> =
            self.recording.blocks.iter().map(|block| self.launches[block.launch].module).collect();
        let only_module = (modules.first().copied().or(self.launches.first().map(|it| it.module)))
            .filter(|first| modules.iter().all(|module| std::ptr::eq(*module, *first)));
        let (mut texts, start) = (BTreeMap::new(), self.start());
        let timed = self.estimate.iter().flat_map(|it| &it.lines).map(|it| &it.location);
        let faulty = self.faults.iter().flat_map(|it| lines(it));
        let objected = self.objections.iter().flat_map(|it| &it.location);
        let others = faulty.chain(timed).chain(objected).chain(&start);
        for location in self.recording.locations.iter().chain(others) {
            texts.entry(self.file(location).to_owned()).or_insert_with(|| match &location.file {
                Some(file) => self.sources.read(file),
                None => only_module.map(|module| module.text.clone()),
            });
        }
        texts
    }

    /// By array.
    fn first_uses<'t>(
        &'t self,
        texts: &'t BTreeMap<String, Option<String>>,
    ) -> HashMap<usize, FirstUse<'t>> {
        let mut uses = HashMap::new();
        for entry in &self.recording.entries {
            let Entry::Access { block, pattern, .. } = entry else { continue };
            uses.entry(pattern.array).or_insert_with(|| {
                let location = &self.recording.locations[pattern.location];
                let text = |file: &str| texts.get(file).and_then(Option::as_deref);
                FirstUse {
                    tiles: self.launches[self.recording.blocks[*block].launch].tiles,
                    source: text(self.file(location)).unwrap_or_default(),
                    line: location.line as usize,
                    other_sources: texts.values().flatten().map(String::as_str).collect(),
                }
            });
        }
        uses
    }

    fn fault(&self, fault: &Fault, is_warning: bool) -> Value {
        let target = fault.target.as_ref().map(|target| {
            // No access shows these faults, and an input may have the result's name.
            let is_result = |number: usize| !self.buffers[number].is_input;
            let region = self.recording.arrays.iter().position(|array| {
                matches!(fault.kind, FaultKind::Unwritten | FaultKind::WrongResult)
                    && array.name == target.array
                    && array.buffer.as_ref().is_some_and(|(number, _)| is_result(*number))
            });
            json!({"index": target.index, "region": region})
        });
        json!({
            "kind": fault.kind.name(),
            "isWarning": is_warning,
            "message": fault.message,
            "cure": fault.cure,
            "places": lines(fault).map(|location| self.place(location)).collect::<Vec<_>>(),
            "block": fault.parties.last().map(|party| party.thread.block),
            "target": target,
        })
    }

    fn objection(&self, Objection { kind, message, location, .. }: &Objection) -> Value {
        let places: Vec<_> = location.iter().map(|location| self.place(location)).collect();
        json!({
            "kind": kind, "isWarning": false, "message": message, "places": places,
            "cure": null, "block": null, "target": null,
        })
    }
}

fn lines(fault: &Fault) -> impl Iterator<Item = &Location> {
    fault.location.iter().chain(fault.parties.iter().map(|party| &party.location))
}

/// Numbers what the recording shares among its entries.
struct Table<'a, T: ?Sized> {
    items: Vec<&'a T>,
    numbers: HashMap<usize, usize>,
}

impl<T: ?Sized> Default for Table<'_, T> {
    fn default() -> Self {
        Self { items: Vec::new(), numbers: HashMap::new() }
    }
}

impl<'a, T: ?Sized> Table<'a, T> {
    fn number(&mut self, item: &'a Arc<T>) -> usize {
        *self.numbers.entry(Arc::as_ptr(item).addr()).or_insert_with(|| {
            self.items.push(item);
            self.items.len() - 1
        })
    }
}

fn entry<'a>(
    entry: &'a Entry,
    patterns: &mut Table<'a, Pattern>,
    table: &mut Table<'a, [Option<u8>]>,
) -> Option<Value> {
    Some(match entry {
        Entry::Access { block, owner, pattern, origin, values } => {
            let (pattern, values) = (patterns.number(pattern), table.number(values));
            match owner == block {
                true => json!([block, pattern, origin, values]),
                false => json!([block, pattern, origin, values, owner]),
            }
        }
        Entry::Start { block } => json!({"kind": "start", "block": block}),
        Entry::Barrier { block, location } => {
            json!({"kind": "barrier", "block": block, "place": location})
        }
        Entry::Gap { block, accesses, barriers } => {
            json!({"kind": "gap", "block": block, "accesses": accesses, "barriers": barriers})
        }
        Entry::Contents { array, bytes } => {
            json!({"kind": "contents", "region": array, "values": table.number(bytes)})
        }
        Entry::Lost { array, bytes } => {
            json!({"kind": "lost", "region": array, "from": bytes.start, "to": bytes.end})
        }
        Entry::Fault { block, number, element_bytes } => {
            json!({"kind": "fault", "block": block, "fault": (*number)?, "elementBytes": element_bytes})
        }
        Entry::Stopped { block, warp, lanes, location, waits } => json!({
            "kind": "stopped", "block": block, "warp": warp, "lanes": lanes, "place": location, "waits": waits,
        }),
    })
}

fn pattern(pattern: &Pattern) -> Value {
    let touches = pattern.touches.iter().map(|touch| {
        let slot = touch.slot.map_or(-1, |slot| slot as i64);
        [touch.lane as i64, touch.offset, slot, touch.conflicts.into()]
    });
    json!({
        "warp": pattern.warp,
        "place": pattern.location,
        "region": pattern.array,
        "action": match pattern.action {
            Action::Read => "read",
            Action::Write => "write",
            Action::Atomic => "atomic",
        },
        "means": match pattern.means {
            Means::Thread => "thread",
            Means::Copy => "copy",
            Means::TensorCores => "tensor cores",
            Means::Mbarrier => "mbarrier",
        },
        "bytes": pattern.bytes,
        "cost": pattern.cost,
        "touches": touches.collect::<Vec<_>>(),
    })
}

fn hex(bytes: &[Option<u8>]) -> String {
    let digit = |byte: Option<u8>, shift: u8| {
        byte.and_then(|byte| char::from_digit((byte >> shift & 15).into(), 16)).unwrap_or('-')
    };
    bytes.iter().flat_map(|&byte| [digit(byte, 4), digit(byte, 0)]).collect()
}
