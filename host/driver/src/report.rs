//! What is found in a program, over all its processes and launches.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use warplab_ptx::{Location, Module};
use warplab_sim::{Entry, Fault, Recording};

use crate::names;
use crate::profile::Profile;

/// One mistake, however often it was made. The details are those of the first time.
#[derive(Clone)]
pub struct Finding {
    pub fault: Fault,
    pub is_warning: bool,
    /// The host's calls that had a part in it. The first is the one that showed it.
    pub calls: Vec<Mention>,
    /// For a fault inside a kernel.
    pub kernel: Option<Culprit>,
    /// In how many calls or launches it showed.
    pub times: u64,
}

#[derive(Clone)]
pub struct Culprit {
    pub name: String,
    pub module: Arc<Module>,
    /// Each as the kernel reads it: a number, or the name of the buffer that it points to.
    pub arguments: Vec<String>,
}

#[derive(Clone)]
pub struct Mention {
    pub function: String,
    /// The program's own lines that led to the call, innermost first. None without debug information.
    pub frames: Vec<Location>,
    /// Words to put under the line.
    pub label: String,
}

impl Finding {
    fn is_same_mistake(&self, other: &Self) -> bool {
        let lines = |it: &Self| -> Vec<Location> {
            it.fault.parties.iter().map(|party| party.location.clone()).collect()
        };
        let array = |it: &Self| it.fault.target.as_ref().map(|target| target.array.clone());
        let is_same_place = match (&self.kernel, &other.kernel) {
            // A line of PTX means nothing outside its own kernel.
            (Some(ours), Some(theirs)) => lines(self).iter().any(|line| {
                (line.file.is_some() || ours.name == theirs.name)
                    && lines(other).iter().any(|other| line.same_line(other))
            }),
            (None, None) => {
                let (ours, theirs) = (&self.calls[0], &other.calls[0]);
                (&ours.function, &ours.frames) == (&theirs.function, &theirs.frames)
                    && (!ours.frames.is_empty() || array(self) == array(other))
            }
            _ => false,
        };
        let is_same_words = || self.fault.message == other.fault.message && lines(self).is_empty();
        (self.fault.kind, self.is_warning) == (other.fault.kind, other.is_warning)
            && (is_same_place || self.fault.location == other.fault.location && is_same_words())
    }
}

/// The launches of one kernel, in one shape.
pub struct Launches {
    /// Its symbol until the program has ended, and then a name that no other kernel has.
    pub kernel: String,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub count: u64,
    /// Of them all, if the settings ask for a profiler.
    pub profile: Profile,
}

/// Something that has not been seen before.
pub enum News<'a> {
    Found(&'a Finding),
    Unsupported(&'a str),
}

/// Told at once, while the program is still in the call.
pub type Listener = Box<dyn Fn(News) + Send>;

#[derive(Default)]
pub struct Report {
    pub findings: Vec<Finding>,
    /// What the program asked for and the simulator lacks, each as a sentence.
    pub unsupported: Vec<String>,
    /// Programs that were started without the way to the simulator, and may not have needed it.
    pub unwatched: BTreeSet<String>,
    pub launches: Vec<Launches>,
    /// Those under which some launch had another result than in order.
    pub differing_seeds: BTreeSet<u64>,
    /// Whether any process called CUDA at all.
    pub was_called: bool,
    /// Of the first process that launched a kernel. Its faults are numbered without the warnings.
    pub recording: Option<(Recording, Vec<Launched>)>,
}

/// One of the launches in a recording.
pub struct Launched {
    pub kernel: String,
    pub module: Arc<Module>,
    pub grid: [u32; 3],
    /// The number of each of its faults in the report.
    pub findings: Vec<Option<usize>>,
}

/// The report while it is being written.
pub struct Log {
    pub report: Report,
    pub listener: Listener,
    /// The latest error that a program was told of, unless it has gone on with its work since.
    pub last_error: Option<Finding>,
    /// By itself, and with no error.
    pub has_program_ended: bool,
    /// Of each kernel and shape, among the report's launches.
    places: HashMap<(String, [u32; 3], [u32; 3]), usize>,
}

impl Log {
    pub fn new(listener: Listener) -> Self {
        let (report, last_error, has_program_ended, places) = Default::default();
        Self { report, listener, last_error, has_program_ended, places }
    }

    /// Returns how many faults were found before it.
    pub fn add(&mut self, finding: Finding) -> usize {
        let findings = &mut self.report.findings;
        let known = findings.iter().position(|known| known.is_same_mistake(&finding));
        let before = &findings[..known.unwrap_or(findings.len())];
        let number = before.iter().filter(|it| !it.is_warning).count();
        if let Some(known) = known {
            findings[known].times += 1;
            findings[known].fault.count += finding.fault.count;
        } else {
            (self.listener)(News::Found(&finding));
            findings.push(finding);
        }
        number
    }

    pub fn unsupported(&mut self, what: String) {
        if !self.report.unsupported.contains(&what) {
            (self.listener)(News::Unsupported(&what));
            self.report.unsupported.push(what);
        }
    }

    /// Returns its place among the report's launches.
    pub fn launched(&mut self, kernel: &str, grid: [u32; 3], block: [u32; 3]) -> usize {
        let launches = &mut self.report.launches;
        let place = *self.places.entry((kernel.into(), grid, block)).or_insert(launches.len());
        if place >= launches.len() {
            let (kernel, profile) = (kernel.into(), Profile::default());
            launches.push(Launches { kernel, grid, block, count: 0, profile });
        }
        launches.get_mut(place).into_iter().for_each(|known| known.count += 1);
        place
    }

    /// Only now is it known which kernels share a name.
    pub fn finish(&mut self) -> Report {
        let mut report = std::mem::take(&mut self.report);
        let mut namesakes = HashMap::<String, Vec<String>>::new();
        for Launches { kernel, .. } in &report.launches {
            let symbols = namesakes.entry(names::short(kernel)).or_default();
            symbols.extend((!symbols.contains(kernel)).then(|| kernel.clone()));
        }
        for Launches { kernel, profile, .. } in &mut report.launches {
            *kernel = names::among(kernel, &namesakes[&names::short(kernel)]);
            profile.rename(kernel);
        }
        report
    }

    /// Takes the recording of a process that has ended.
    pub fn add_recording(&mut self, recording: Option<Recording>, launches: Vec<Launched>) {
        if let Some(mut recording) = recording.filter(|it| !it.blocks.is_empty()) {
            for entry in &mut recording.entries {
                if let Entry::Fault { block, number, .. } = entry {
                    let findings = &launches[recording.blocks[*block].launch].findings;
                    *number = number.and_then(|fault| *findings.get(fault)?);
                }
            }
            self.report.recording.get_or_insert((recording, launches));
        }
    }
}
