//! A bar on stderr, if that is a terminal and the work takes a while.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};

/// Work that is over sooner shows no bar.
const QUICK: Duration = Duration::from_millis(500);

#[derive(Clone)]
pub struct Progress(ProgressBar);

impl Progress {
    pub fn new(units: &'static str) -> Self {
        let style =
            ProgressStyle::with_template("{bar:40} {human_pos}/{human_len} {msg}, {elapsed}");
        let bar = ProgressBar::with_draw_target(None, ProgressDrawTarget::stderr());
        let bar = bar.with_style(style.expect("a valid template")).with_message(units);
        Self(bar.with_finish(ProgressFinish::AndClear))
    }

    pub fn update(&self, done: u64, total: u64) {
        if self.0.elapsed() > QUICK && !self.0.is_finished() {
            self.0.update(|state| {
                state.set_len(total);
                state.set_pos(done);
            });
        }
    }

    /// Takes the bar away for good.
    pub fn clear(&self) {
        self.0.finish_and_clear();
    }
}
