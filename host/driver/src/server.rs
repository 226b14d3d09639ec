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
use warplab_sim::Action;

use crate::program::{Program, mentions};
use crate::report::{Listener, Log, Report};
use crate::signals::{self, Signals};
use crate::state::reporter::Site;
use crate::state::{Call, Process};
use crate::status::Status;
use crate::work::{guards, lifetime, queue};
use crate::{Error, Options, api, environment, wire};

/// How long a launch may go on after its program has been killed.
const GRACE: Duration = Duration::from_secs(2);
/// As much as a main thread has, which the simulator is used to.
const STACK_BYTES: usize = 8 << 20;

const LOST_ITS_WAY: &str = "is started without the variables that lead it to the simulator, so it is \
    not checked. Pass LD_PRELOAD, LD_LIBRARY_PATH and WARPLAB_SOCKET on to it";
const LEFT_RUNNING: &str = "the program ended while a process that it had started was using the GPU, \
    so the rest of that is not checked. Make the program wait for it";

/// Runs a program with the simulator as its GPU, and returns how it ended and what was found.
pub fn run(
    command: &mut Command,
    options: &Options,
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
    environment::prepare(command, &environment::install(folder.path()).map_err(cannot_serve)?);
    let signals = Signals::catch().map_err(cannot_serve)?;
    let mut child = command.env(wire::SOCKET, &path).spawn().map_err(Error::CannotStart)?;

    let log = Arc::new(Mutex::new(Log::new(listener)));
    let (has_ended, (working, all_done)) = (AtomicBool::new(false), mpsc::channel::<()>());
    let (status, connections) = thread::scope(|scope| {
        let (signals, has_ended, id) = (&signals, &has_ended, child.id());
        let messenger = scope.spawn(move || signals.pass_on(id, has_ended));
        let (child, path) = (&mut child, &path);
        let waiter = scope.spawn(move || {
            let status = child.wait();
            has_ended.store(true, Ordering::SeqCst);
            messenger.thread().unpark();
            // Wakes the loop below.
            let _ = UnixStream::connect(path);
            status
        });
        let sockets = door.incoming().take_while(|_| !has_ended.load(Ordering::SeqCst));
        let connections: Vec<_> = (sockets.flatten().enumerate())
            .filter_map(|(number, socket)| {
                admit(
                    socket,
                    &folder.path().join(number.to_string()),
                    options,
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
    let lock = || log.lock().unwrap_or_else(PoisonError::into_inner);
    lock().has_program_ended = status.success();
    connections
        .iter()
        .filter_map(Weak::upgrade)
        .for_each(|socket| _ = socket.shutdown(Shutdown::Both));
    drop(working);
    let _ = all_done.recv_timeout(if status.code().is_some() { 30 * GRACE } else { GRACE });
    let mut log = lock();
    let is_unexplained =
        log.report.unsupported.is_empty() && log.report.findings.iter().all(|it| it.is_warning);
    if let Some(error) = log.last_error.take().filter(|_| !status.success() && is_unexplained) {
        log.add(error);
    }
    Ok((status, log.finish()))
}

/// Starts a thread for a process, which holds `working` until it is done.
fn admit(
    socket: UnixStream,
    prefix: &Path,
    options: &Options,
    log: &Arc<Mutex<Log>>,
    working: mpsc::Sender<()>,
) -> io::Result<Weak<UnixStream>> {
    let handle = Arc::new(socket.try_clone()?);
    let (weak, log, options) = (Arc::downgrade(&handle), log.clone(), options.clone());
    let program = Program::new(socket, prefix.to_owned())?;
    thread::Builder::new().stack_size(STACK_BYTES).spawn(move || {
        let serving =
            std::panic::AssertUnwindSafe(|| serve(Process::new(program, options, log.clone())));
        if std::panic::catch_unwind(serving).is_err() {
            let mut log = log.lock().unwrap_or_else(PoisonError::into_inner);
            log.unsupported("the simulated GPU has failed, which is a bug in warplab".into());
        }
        drop((handle, working));
    })?;
    Ok(weak)
}

fn serve(mut p: Process) {
    let here = std::env::current_dir().unwrap_or_default();
    while let Some(wire::Message { kind, words, bytes }) = p.program.next_exchange() {
        let Some((&thread, words)) = words.split_first() else { break };
        let text = String::from_utf8_lossy(&bytes);
        let mut lines = text.lines();
        let (function, call) = read_name(lines.next().unwrap_or_default());
        let is_python = lines.next() == Some("python");
        let frames = lines.filter_map(|frame| read_frame(frame, &here)).collect();
        p.reporter.begin_call(Site { function: function.to_owned(), frames, is_python });
        p.call = Call { thread, ..call };
        let (mut value, mut is_again, mut more) = (0, false, Vec::new());
        match (kind, words) {
            (wire::CALL, _) => {
                let Ok(arguments) = words.try_into() else { break };
                let returned = api::call(&mut p, function, arguments);
                p.reporter.log().report.was_called |= !function.starts_with("__cuda")
                    && returned != Some(Status::NO_DEVICE.0.into())
                    || p.contexts.is_initialised;
                (value, is_again) = (returned.unwrap_or(0), returned.is_none());
                p.backlog.calls += u32::from(!is_again && !p.backlog.held.is_empty());
                p.backlog.note_call();
                let edges = guards::unready_edges(&p);
                if !edges.is_empty() && p.backlog.held.is_empty() && signals::can_be_stepped(thread)
                {
                    more = edges;
                }
            }
            (wire::TOUCHED, _) => value = guards::touched(&mut p, words),
            (wire::STEPPED, _) => guards::stepped(&mut p),
            (wire::TOUCHING, &[address, length, is_store]) => {
                let action = if is_store != 0 { Action::Write } else { Action::Read };
                guards::touching(&mut p, address, length, action);
            }
            (wire::NEXT_CALLBACK, &[callers]) => {
                more.extend(queue::next_callback(&mut p, callers > 0).into_iter().flatten());
                is_again = !p.backlog.held.is_empty();
                p.backlog.has_thread = is_again;
            }
            (wire::FORKED, _) => p.contexts.is_forked = true,
            (wire::LOST, _) => report_lost(&mut p, &text),
            _ => lifetime::exiting(&mut p),
        }
        let needs_thread =
            kind == wire::CALL && !p.backlog.held.is_empty() && !p.backlog.has_thread;
        p.backlog.has_thread |= needs_thread;
        let flags = (u64::from(is_again) * wire::CALL_AGAIN)
            | (u64::from(p.contexts.is_initialised) * wire::IS_INITIALISED)
            | (u64::from(needs_thread) * wire::START_CALLBACKS);
        p.program.end_exchange(&[&[value, flags], &more[..]].concat());
    }
    let is_at_work =
        p.contexts.is_initialised && !p.is_exiting && signals::is_running(p.call.thread);
    if is_at_work && p.reporter.log().has_program_ended {
        p.reporter.unsupported(LEFT_RUNNING);
    }
    lifetime::ended(p);
}

/// A process is starting a program, or a shell's command, that will not find the simulator.
fn report_lost(p: &mut Process, program: &str) {
    let folder = p.folder();
    let find = |name: &str| {
        let search = std::env::var_os("PATH").filter(|_| !name.contains('/')).unwrap_or_default();
        std::env::split_paths(&search).map(|it| folder.join(it).join(name)).find(|it| it.is_file())
    };
    match find(program).or_else(|| find(program.split_whitespace().next()?)) {
        Some(file) if mentions(&file, "libcuda") => {
            p.reporter.unsupported(format!("{program} {LOST_ITS_WAY}"));
        }
        // Python asks this where libraries are, with an environment of its own.
        Some(file) if file.ends_with("ldconfig") => {}
        // Some try each folder of their PATH in turn.
        None if program.starts_with('/') && !program.contains(' ') => {}
        _ => _ = p.reporter.log().report.unwatched.insert(program.to_owned()),
    }
}

/// Takes `cuMemcpyHtoD_v2_ptds` apart.
fn read_name(symbol: &str) -> (&str, Call) {
    let plain = symbol.trim_end_matches("_ptds").trim_end_matches("_ptsz");
    let revised =
        plain.rsplit_once("_v").and_then(|(name, number)| Some((name, number.parse().ok()?)));
    let (name, revision) = revised.unwrap_or((plain, 1));
    let is_runtime = name.trim_start_matches('_').starts_with("cuda") || name.starts_with("cublas");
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
