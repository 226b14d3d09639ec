//! The limit on the time that the simulator spends on one job.
//!
//! A built-in kernel's work is known beforehand. Nobody knows that of a user's, so a second thread
//! watches it run. Once it proves to be long, a sample says how much work it is in all, and the run
//! so far how fast that goes.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use warplab_sim::{Pace, Settings};

use crate::error::{Error, Result};
use crate::units;

pub const LIMIT: Duration = Duration::from_secs(120);
/// A run is judged once it has had this share of its time.
const JUDGED_AFTER: f64 = 1.0 / 40.0;
/// A prediction is rough, so it has to pass the limit by this factor to end a run early.
const MARGIN: f64 = 1.5;

pub fn too_long(how_long: &str) -> Error {
    Error::Unsupported(format!(
        "this is too large for the simulator, which would take {how_long}; use a smaller \
         size or a GPU, go ahead anyway with --force, or get only its speed with --estimate"
    ))
}

pub fn predicted_too_long(seconds: f64) -> Error {
    too_long(&format!("about {}", units::roughly(seconds)))
}

/// Does `work` with these settings, unless that takes too long. `predict` gives its warp instructions.
pub fn within<T>(
    limit: Duration,
    settings: &Settings,
    predict: impl FnOnce(&Settings) -> Option<f64> + Send,
    work: impl FnOnce(&Settings) -> Result<T>,
) -> Result<T> {
    let [of_work, of_sample] = [(); 2].map(|()| Arc::new(Pace::default()));
    let paced = |pace: &Arc<Pace>| Settings { pace: Some(pace.clone()), ..settings.clone() };
    let (start, (still_working, finished)) = (Instant::now(), mpsc::channel::<()>());
    let (for_sample, pace) = (paced(&of_sample), &of_work);
    let watch = move || {
        let lasts_until = |time: Duration| {
            finished.recv_timeout(time.saturating_sub(start.elapsed()))
                == Err(RecvTimeoutError::Timeout)
        };
        if !lasts_until(limit.mul_f64(JUDGED_AFTER)) {
            return None;
        }
        let rate = pace.executed.load(Relaxed) as f64 / start.elapsed().as_secs_f64();
        let seconds = predict(&for_sample).filter(|_| rate > 0.0).map(|all| all / rate);
        let refusal = match seconds.filter(|&it| it > MARGIN * limit.as_secs_f64()) {
            Some(seconds) => predicted_too_long(seconds),
            None if lasts_until(limit) => {
                too_long(&format!("over {}", units::roughly(limit.as_secs_f64())))
            }
            None => return None,
        };
        pace.must_stop.store(true, Relaxed);
        Some(refusal)
    };
    thread::scope(|scope| {
        let watcher = scope.spawn(watch);
        let outcome = work(&paced(&of_work));
        drop(still_working);
        of_sample.must_stop.store(true, Relaxed);
        let refusal = watcher.join().expect("the watcher panicked");
        outcome.map_err(|error| refusal.unwrap_or(error))
    })
}

#[cfg(test)]
mod tests {
    use warplab_runtime::Device;
    use warplab_runtime::raw::{Launch, Module};

    use super::*;
    use crate::task::Task;

    /// Of a kernel that would count for centuries, with this prediction.
    fn refusal(limit: Duration, predicted: Option<f64>) -> String {
        let ptx = ".version 8.4 .target sm_75 .address_size 64 .entry count() { .reg .b64 n; .reg .pred p;
            mov.u64 n, 1; LOOP: add.u64 n, n, 1; setp.ne.u64 p, n, 0; @p bra LOOP; }";
        let launch = Launch::new(&Module::parse(ptx).unwrap(), "count", [1; 3], [1; 3], vec![]);
        let task = Task::launching(vec![], launch, vec![]);
        let valid = task.validate(Device::simulator().info()).unwrap();
        let work = |settings: &Settings| crate::simulator::run(&valid, settings);
        within(limit, &Settings::default(), |_| predicted, work).err().unwrap().to_string()
    }

    #[test]
    fn a_run_is_stopped_at_its_limit_or_once_it_is_known_to_pass_it() {
        assert!(refusal(Duration::from_millis(200), None).contains("would take over"));
        assert!(refusal(Duration::from_secs(40), Some(1e19)).contains("would take about"));
    }
}
