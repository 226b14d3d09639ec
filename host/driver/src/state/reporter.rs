//! How a check says what it has found, and which call it blames.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use warplab_ptx::Location;
use warplab_sim::{Fault, FaultKind, Memory, Target};

use crate::report::{Finding, Log, Mention};
use crate::status::Status;

/// A call of the program's.
#[derive(Default)]
pub struct Site {
    pub function: String,
    pub frames: Vec<Location>,
    pub is_python: bool,
}

impl Site {
    /// Destructors make such calls whatever has gone wrong before.
    pub fn is_tidying_up(&self) -> bool {
        ["Free", "Destroy", "Release", "Unload"].iter().any(|word| self.function.contains(word))
    }

    /// Calls that a timing loop makes. They change memory only through the work that they start.
    pub fn is_part_of_a_loop(&self) -> bool {
        let words =
            ["Launch", "Configuration", "Event", "Synchronize", "Query", "Error", "Current"];
        words.iter().any(|word| self.function.contains(word))
    }

    pub fn mention(&self, label: impl Into<String>) -> Mention {
        Mention {
            function: self.function.clone(),
            frames: self.frames.clone(),
            label: label.into(),
        }
    }
}

/// A mistake of the host's, as it is put together.
pub struct Mistake {
    pub fault: Fault,
    pub calls: Vec<Mention>,
}

impl Mistake {
    pub fn about(mut self, array: &str, byte: u64) -> Self {
        let (memory, array, index) = (Memory::Global, array.to_owned(), byte as i64);
        self.fault.target = Some(Target { memory, array, index });
        self
    }

    /// Points at another call too.
    pub fn and(mut self, site: &Site, label: impl Into<String>) -> Self {
        self.calls.push(site.mention(label));
        self
    }
}

pub struct Reporter {
    log: Arc<Mutex<Log>>,
    /// The call in hand.
    pub site: Arc<Site>,
    /// Once some work has gone wrong or was not done, gaps in the results are no news.
    pub has_lost_work: bool,
    /// More about the error that the call in hand returns.
    pub detail: String,
    /// Whether that call has been reported already.
    pub is_explained: bool,
}

impl Reporter {
    pub fn new(log: Arc<Mutex<Log>>) -> Self {
        Self {
            log,
            site: Arc::default(),
            has_lost_work: false,
            detail: String::new(),
            is_explained: false,
        }
    }

    pub fn begin_call(&mut self, site: Site) {
        (self.site, self.detail, self.is_explained) = (site.into(), String::new(), false);
    }

    pub fn log(&self) -> MutexGuard<'_, Log> {
        self.log.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A mistake of the call in hand. `deed` follows the function's name, and `why` follows that.
    pub fn mistake(&self, kind: FaultKind, deed: &str, why: &str, cure: &'static str) -> Mistake {
        let function = &self.site.function;
        let mut fault = Fault::new(kind, format!("{function} {deed}{why}"));
        (fault.location, fault.cure) = (self.site.frames.first().cloned(), Some(cure));
        Mistake { fault, calls: vec![self.site.mention(deed)] }
    }

    pub fn fault(&mut self, mistake: Mistake) {
        self.add(mistake, false);
    }

    pub fn warn(&mut self, mistake: Mistake) {
        self.add(mistake, true);
    }

    /// For a mistake that CUDA refuses too.
    pub fn refuse(&mut self, mistake: Mistake, status: Status) -> Status {
        self.has_lost_work = true;
        self.fault(mistake);
        status
    }

    fn add(&mut self, Mistake { fault, calls }: Mistake, is_warning: bool) {
        self.is_explained = true;
        self.log().add(Finding { fault, is_warning, calls, kernel: None, times: 1 });
    }

    /// The same for the call as a whole.
    pub fn invalid(&mut self, deed: &str, cure: &'static str, status: Status) -> Status {
        let mistake = self.mistake(FaultKind::InvalidCall, deed, "", cure);
        self.refuse(mistake, status)
    }

    /// Keeps an error that is no mistake in itself, in case the program gives up over it.
    pub fn note_error(&mut self, status: Status) {
        let Some(words) = status.words().filter(|_| !self.is_explained) else { return };
        let deed = format!("fails with error {}, \"{}\"", status.0, words.description);
        let why = format!("{}, and then the program fails", self.detail);
        let Mistake { fault, calls } =
            self.mistake(FaultKind::InvalidCall, &deed, &why, status.cure());
        self.log().last_error =
            Some(Finding { fault, is_warning: true, calls, kernel: None, times: 1 });
    }

    pub fn unsupported(&mut self, sentence: impl Into<String>) -> Status {
        (self.has_lost_work, self.is_explained) = (true, true);
        self.log().unsupported(sentence.into());
        Status::NOT_SUPPORTED
    }
}
