//! Runs the program, and answers each of its processes until it has ended.

use std::fs::Permissions;
use std::net::Shutdown;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::process::{Command, ExitStatus};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError, Weak, mpsc};
use std::time::Duration;
use std::{io, thread};

use warplab_ptx::Location;
use warplab_sim::Settings;

use crate::program::Program;
use crate::report::{Listener, Log, Report};
use crate::state::reporter::Site;
use crate::state::{Call, Process};
use crate::work::{guards, lifetime};
use crate::{Error, api, environment, wire};

/// How long a launch may go on after its program has been killed.
const GRACE: Duration = Duration::from_secs(2);
/// As much as a main thread has, which the simulator is used to.
const STACK_BYTES: usize = 8 << 20;

/// Runs a program with the simulator as its GPU, and returns how it ended and what was found.
pub fn run(
    mut command: Command,
    settings: &Settings,
    listener: Listener,
) -> Result<(ExitStatus, Report), Error> {
    let cannot_serve = |error: io::Error| {
        Error::CannotServe(format!(
            "cannot set the simulated GPU up in {}: {error}",
            std::env::temp_dir().display()
        ))
    };
    let private = Permissions::from_mode(0o700);
    let folder = tempfile::Builder::new()
        .prefix("warplab-")
        .permissions(private)
        .tempdir()
        .map_err(cannot_serve)?;
    let path = folder.path().join("socket");
    let door = UnixListener::bind(&path).map_err(cannot_serve)?;
    environment::prepare(&mut command, &environment::install(folder.path()).map_err(cannot_serve)?);
    outlive_interrupts();
    let mut child = command.env(wire::SOCKET, &path).spawn().map_err(Error::CannotStart)?;

    let log = Arc::new(Mutex::new(Log { report: Report::default(), listener }));
    let (has_ended, (working, all_done)) = (AtomicBool::new(false), mpsc::channel::<()>());
    let (status, connections) = thread::scope(|scope| {
        let waiter = scope.spawn(|| {
            let status = child.wait();
            has_ended.store(true, Ordering::SeqCst);
            // Wakes the loop below.
            let _ = UnixStream::connect(&path);
            status
        });
        let sockets = door.incoming().take_while(|_| !has_ended.load(Ordering::SeqCst));
        let connections: Vec<_> = (sockets.flatten().enumerate())
            .filter_map(|(number, socket)| {
                admit(
                    socket,
                    &folder.path().join(number.to_string()),
                    settings,
                    &log,
                    working.clone(),
                )
                .ok()
            })
            .collect();
        (waiter.join().expect("waiting does not panic"), connections)
    });
    let status = status.map_err(Error::CannotStart)?;

    // Whatever the program left running loses its GPU.
    connections
        .iter()
        .filter_map(Weak::upgrade)
        .for_each(|socket| _ = socket.shutdown(Shutdown::Both));
    drop(working);
    let _ = all_done.recv_timeout(if status.code().is_some() { 30 * GRACE } else { GRACE });
    let report = std::mem::take(&mut log.lock().unwrap_or_else(PoisonError::into_inner).report);
    Ok((status, report))
}

/// Ctrl-C reaches the program too. It ends that, and then the report is still to be written.
#[allow(unsafe_code)]
fn outlive_interrupts() {
    unsafe extern "C" {
        fn signal(number: i32, handler: extern "C" fn(i32)) -> usize;
    }
    extern "C" fn do_nothing(_: i32) {}
    const INTERRUPT: i32 = 2;
    // SAFETY: the handler does nothing. Unlike ignoring the signal, it is not passed on to children.
    unsafe { signal(INTERRUPT, do_nothing) };
}

/// Starts a thread for a process, which holds `working` until it is done.
fn admit(
    socket: UnixStream,
    prefix: &Path,
    settings: &Settings,
    log: &Arc<Mutex<Log>>,
    working: mpsc::Sender<()>,
) -> io::Result<Weak<UnixStream>> {
    let handle = Arc::new(socket.try_clone()?);
    let (weak, log, settings) = (Arc::downgrade(&handle), log.clone(), settings.clone());
    let program = Program::new(socket, prefix.to_owned());
    thread::Builder::new().stack_size(STACK_BYTES).spawn(move || {
        let serving =
            std::panic::AssertUnwindSafe(|| serve(Process::new(program, settings, log.clone())));
        if std::panic::catch_unwind(serving).is_err() {
            let mut log = log.lock().unwrap_or_else(PoisonError::into_inner);
            log.unsupported("the simulated GPU has failed, which is a bug in warplab".into());
        }
        drop((handle, working));
    })?;
    Ok(weak)
}

fn serve(mut p: Process) {
    p.reporter.log().report.was_called = true;
    let here = std::env::current_dir().unwrap_or_default();
    while let Some(wire::Message { kind, words, bytes }) = p.program.next_exchange() {
        let Some((&thread, words)) = words.split_first() else { break };
        let text = String::from_utf8_lossy(&bytes);
        let mut lines = text.lines();
        let (function, call) = read_name(lines.next().unwrap_or_default());
        let is_python = lines.next() == Some("python");
        let frames = lines.filter_map(|frame| read_frame(frame, &here)).collect();
        p.reporter.site = Arc::new(Site { function: function.to_owned(), frames, is_python });
        p.call = Call { thread, ..call };
        let value = match (kind, words.try_into()) {
            (wire::CALL, Ok(arguments)) => api::call(&mut p, function, arguments),
            (wire::TOUCHED, _) => guards::touched(&mut p, words).into(),
            _ => {
                lifetime::exiting(&mut p);
                0
            }
        };
        let callback = p.call.callback.into_iter().flatten();
        p.program.end_exchange(&[value].into_iter().chain(callback).collect::<Vec<_>>());
    }
    lifetime::ended(p);
}

/// Takes `cuMemcpyHtoD_v2_ptds` apart.
fn read_name(symbol: &str) -> (&str, Call) {
    let plain = symbol.trim_end_matches("_ptds").trim_end_matches("_ptsz");
    let revised =
        plain.rsplit_once("_v").and_then(|(name, number)| Some((name, number.parse().ok()?)));
    let (name, revision) = revised.unwrap_or((plain, 1));
    let is_runtime = name.trim_start_matches('_').starts_with("cuda");
    (name, Call { is_runtime, revision, has_thread_stream: plain != symbol, ..Call::default() })
}

/// `file:line:column`, or without the column. The path is shortened as a compiler would print it.
fn read_frame(frame: &str, here: &Path) -> Option<Location> {
    let numbered = |text| {
        str::rsplit_once(text, ':').and_then(|(rest, number)| Some((rest, number.parse().ok()?)))
    };
    let (rest, last) = numbered(frame)?;
    let (file, line, column) =
        numbered(rest).map_or((rest, last, 0), |(file, line)| (file, line, last));
    // nvcc rewrites the host's code before it is compiled, and keeps only the lines.
    let column = if file.ends_with(".rs") { column } else { 0 };
    let file = Path::new(file).strip_prefix(here).unwrap_or(file.as_ref());
    Some(Location { file: Some(file.to_string_lossy().into()), line, column })
}
