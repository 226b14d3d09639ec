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
}

impl Reporter {
    pub fn new(log: Arc<Mutex<Log>>) -> Self {
        Self { log, site: Arc::default(), has_lost_work: false }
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
        self.log().add(Finding { fault, is_warning, calls, kernel: None, times: 1 });
    }

    pub fn unsupported(&mut self, sentence: impl Into<String>) -> Status {
        self.has_lost_work = true;
        self.log().unsupported(sentence.into());
        Status::NOT_SUPPORTED
    }
}
