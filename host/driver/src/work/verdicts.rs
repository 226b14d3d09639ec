//! What a kernel's faults mean to the program: whose mistake each is, and whether a GPU would notice.

use warplab_sim::{Error, Fault, FaultKind, Latent, Memory};

use super::{arguments, counted};
use crate::report::{Culprit, Finding, Mention};
use crate::state::Process;
use crate::state::operations::Launch;
use crate::status::Status;
use crate::wire;

/// A GPU maps memory in pages of 2 MiB, and notices only an access that leaves them.
const UNNOTICED_ELEMENTS: u64 = 2 << 20;

/// Reports them. Returns their positions in the report, and the error that ruins the context.
pub fn judge(
    p: &mut Process,
    kernel: &Launch,
    faults: &[Fault],
) -> (Vec<Option<usize>>, Option<Status>) {
    let (mut positions, mut failure) = (Vec::new(), None);
    for mut fault in faults.iter().cloned() {
        p.reporter.has_lost_work = true;
        let calls = blame_host(p, kernel, &mut fault);
        failure = failure.or(status_on_a_gpu(p, kernel, &fault));
        positions.push(Some(add(p, kernel, fault, calls, false)));
    }
    (positions, failure)
}

pub fn add(
    p: &mut Process,
    kernel: &Launch,
    fault: Fault,
    calls: Vec<Mention>,
    is_warning: bool,
) -> usize {
    let finding = Finding { is_warning, ..finding(p, kernel, fault, calls) };
    p.reporter.log().add(finding)
}

/// Undefined bytes in device memory do no harm until they are read back. The host can read its own
/// memory at any time.
pub fn defer(p: &mut Process, kernel: &Launch, Latent { buffer, bytes, fault }: Latent) {
    let finding = finding(p, kernel, fault, Vec::new());
    if p.allocations.mirrors.values().any(|&mirror| mirror == buffer) {
        p.reporter.log().add(finding);
    } else {
        p.latent.insert(buffer, (buffer + bytes.start as u64..buffer + bytes.end as u64, finding));
    }
}

fn finding(p: &Process, kernel: &Launch, fault: Fault, mut calls: Vec<Mention>) -> Finding {
    let (name, pairs) =
        (&kernel.name, kernel.valid.entry().parameters.iter().zip(&kernel.arguments));
    let arguments: Vec<_> = pairs.map(|(it, bytes)| arguments::show(p, it, bytes)).collect();
    let label = format!("`{name}` is launched here, with ({})", arguments.join(", "));
    calls.insert(0, p.reporter.site.mention(label));
    let kernel =
        Some(Culprit { name: name.clone(), module: kernel.valid.module().clone(), arguments });
    Finding { fault, is_warning: false, calls, kernel, times: 1 }
}

/// For a kernel that the simulator will not run.
pub fn cannot_simulate(p: &mut Process, kernel: &Launch, cause: Error) -> Status {
    let advice = match cause.to_string().contains("`__cudaCDP") {
        true => ". Dynamic parallelism is not simulated: launch the inner kernel from the host",
        false => "",
    };
    p.reporter.unsupported(format!("`{}` cannot be simulated: {cause}{advice}", kernel.name))
}

/// An overrun is as often the allocation's fault as the index's.
fn overrun_allocation(p: &Process, kernel: &Launch, fault: &Fault) -> Option<Mention> {
    let is_overrun = fault.kind == FaultKind::OutOfBounds;
    let array =
        &fault.target.as_ref().filter(|it| is_overrun && it.memory == Memory::Global)?.array;
    let given = words(kernel).filter_map(|(_, word)| p.allocations.near(word));
    let live =
        p.allocations.all.values().filter(|it| it.freed_by.is_none() && it.context.is_some());
    let it = given.chain(live).find(|it| it.name == *array)?;
    let size = counted(it.bytes, "byte");
    Some(it.made_by.mention(format!("`{array}` is allocated here, with {size}")))
}

/// Each word of the arguments that could be a pointer, with the number of its argument.
fn words(kernel: &Launch) -> impl Iterator<Item = (usize, u64)> {
    (1..)
        .zip(&kernel.arguments)
        .flat_map(|(number, bytes)| wire::words(bytes).into_iter().map(move |word| (number, word)))
}

/// Rewords an access that went astray because of the pointer that the host gave. To pass such a
/// pointer is no mistake in itself: a struct's padding may hold anything.
fn blame_host(p: &mut Process, kernel: &Launch, fault: &mut Fault) -> Vec<Mention> {
    let (wild, name) = (fault.wild_address(), &kernel.name);
    let freed = match wild {
        Some(address) => p.allocations.near(address).filter(|it| it.freed_by.is_some()),
        None if fault.is_in_freed_memory() => words(kernel)
            .find_map(|(_, word)| p.allocations.near(word).filter(|it| it.freed_by.is_some())),
        None => return overrun_allocation(p, kernel, fault).into_iter().collect(),
    };
    if wild.is_none() || freed.is_some() {
        let array = freed.map_or("memory".to_owned(), |it| format!("`{}`", it.name));
        (fault.kind, fault.cure) = (FaultKind::UseAfterFree, Some("free it after its last use"));
        fault.message = format!("`{name}` uses {array}, which has been freed");
        fault
            .parties
            .iter_mut()
            .for_each(|party| party.label = format!("{} uses it", party.thread));
        fault
            .target
            .iter_mut()
            .zip(freed)
            .for_each(|(target, it)| target.array.clone_from(&it.name));
        let sites = freed.and_then(|it| {
            Some([(it.freed_by.as_ref()?, "freed here"), (&it.made_by, "allocated here")])
        });
        return sites.into_iter().flatten().map(|(site, label)| site.mention(label)).collect();
    }
    if let Some(address) = wild.filter(|&address| p.program.read(address, 1).is_ok()) {
        let given =
            words(kernel).filter(|&(_, word)| address.wrapping_sub(word) < 1 << 32 && word >= 4096);
        let given: Vec<_> = given.filter(|&(_, word)| p.program.read(word, 1).is_ok()).collect();
        fault.message = match given.iter().max_by_key(|(_, word)| word) {
            Some((number, _)) => {
                format!("`{name}` is given a pointer to host memory in argument {number}")
            }
            None => format!(
                "`{name}` follows a pointer to host memory, which it finds in device memory"
            ),
        };
        fault
            .parties
            .iter_mut()
            .for_each(|party| party.label = format!("{} uses it", party.thread));
        fault.kind = FaultKind::HostPointer;
        fault.cure = Some(
            "copy the data to a device buffer and pass that, or allocate it as managed memory",
        );
    }
    Vec::new()
}

/// A GPU runs on through a race, a stale value or a short overrun, so here the program does too.
fn status_on_a_gpu(p: &Process, kernel: &Launch, fault: &Fault) -> Option<Status> {
    match fault.kind {
        FaultKind::HostPointer | FaultKind::StackOverflow => Some(Status::ILLEGAL_ADDRESS),
        FaultKind::OutOfBounds => {
            let is_near = fault.target.as_ref().is_some_and(|target| {
                let given = words(kernel).filter_map(|(_, word)| p.allocations.near(word));
                let size = given.filter(|it| it.name == target.array).map(|it| it.bytes).max();
                let reach =
                    if target.memory == Memory::Shared { 1 << 16 } else { UNNOTICED_ELEMENTS };
                target.index.unsigned_abs() < size.unwrap_or(0) + reach
            });
            (!is_near).then_some(Status::ILLEGAL_ADDRESS)
        }
        FaultKind::Misaligned => Some(Status::MISALIGNED_ADDRESS),
        FaultKind::Trap
            if fault.message.contains(" the assertion `")
                || fault.message.contains(" panicked: ") =>
        {
            Some(Status::ASSERT)
        }
        FaultKind::Trap => Some(Status::LAUNCH_FAILED),
        FaultKind::WrongSpace => Some(Status::INVALID_ADDRESS_SPACE),
        FaultKind::Timeout | FaultKind::Deadlock => Some(Status::LAUNCH_TIMEOUT),
        _ => None,
    }
}
