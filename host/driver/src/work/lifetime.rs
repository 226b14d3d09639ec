//! The end of a context or of the process, and what is left over then.

use std::sync::Arc;

use warplab_sim::FaultKind;

use super::{counted, loading, memory, order, queue};
use crate::state::allocations::{Allocation, Kind};
use crate::state::contexts::PRIMARY;
use crate::state::{Handle, Process};
use crate::status::{Result, Status};

pub fn destroy_context(p: &mut Process, context: Handle) -> Result {
    p.contexts.get(context)?;
    let is_sound = match order::wait_for_all(p, context) {
        Err(Status::AGAIN) => return Err(Status::AGAIN),
        outcome => outcome.is_ok(),
    };
    p.contexts.is_device_lost |= !is_sound;
    let left = live(p, context);
    if is_sound {
        warn_of_leaks(p, &left);
    }
    left.iter().for_each(|allocation| memory::release(p, allocation.start));
    let modules: Vec<_> =
        p.modules.loaded.iter().map(|(&module, it)| (module, it.context)).collect();
    for (module, owner) in modules {
        match owner {
            Some(owner) if owner == context => loading::unload(p, module)?,
            None if context == PRIMARY => loading::reset(p, module)?,
            _ => {}
        }
    }
    p.graphs
        .captures
        .retain(|_, it| p.streams.live.get(&it.origin).is_some_and(|it| it.context != context));
    p.streams.live.retain(|_, stream| stream.context != context);
    p.streams.defaults.retain(|(owner, _), _| *owner != context);
    p.streams.events.retain(|_, event| event.context != context);
    p.contexts.live.remove(&context);
    Ok(())
}

fn live(p: &Process, context: Handle) -> Vec<Allocation> {
    let all = p.allocations.all.values();
    let mut live: Vec<_> =
        all.filter(|it| it.freed_by.is_none() && it.context == Some(context)).cloned().collect();
    live.sort_by_key(|allocation| allocation.number);
    live
}

/// Python frees what it likes when it likes, so its leaks are nobody's mistake. Nor are those of a
/// program that may have given up after a fault.
fn warn_of_leaks(p: &mut Process, left: &[Allocation]) {
    let ending = p.reporter.site.clone();
    for Allocation { name, bytes, made_by, kind, .. } in left {
        if !made_by.is_python
            && !matches!(kind, Kind::Registered | Kind::OfGraph)
            && !p.reporter.has_lost_work
        {
            p.reporter.site = made_by.clone();
            let deed = format!("allocates {} for `{name}`", counted(*bytes, "byte"));
            let mistake = p.reporter.mistake(
                FaultKind::Leak,
                &deed,
                ", and they are never freed",
                "free it once it is no longer needed",
            );
            p.reporter.warn(mistake.about(name, 0));
        }
    }
    p.reporter.site = ending;
}

/// The program has begun an orderly exit, and can still be asked for things.
pub fn exiting(p: &mut Process) {
    p.is_exiting = true;
    if let Some(site) = queue::unfinished(p) {
        p.reporter.site = site;
        let why = ", and the program ends without waiting for it, so that work is never done";
        let cure = "synchronise before the program ends";
        let mistake =
            p.reporter.mistake(FaultKind::Unsynchronised, "holds up later work", why, cure);
        p.reporter.refuse(mistake, Status::DEINITIALIZED);
    }
    if let Some((_, site)) = &p.printed {
        p.reporter.site = Arc::clone(site);
        let why = ", and the program ends without waiting for it, so a GPU may never show that";
        let mistake = p.reporter.mistake(
            FaultKind::Unsynchronised,
            "prints from a kernel",
            why,
            "synchronise before the program ends",
        );
        p.reporter.warn(mistake);
        order::print(p);
    }
}

/// The process has gone.
pub fn ended(mut p: Process) {
    if p.is_exiting {
        let mut contexts: Vec<Handle> = p.contexts.live.keys().copied().collect();
        contexts.sort();
        let left: Vec<_> = contexts.into_iter().flat_map(|context| live(&p, context)).collect();
        warn_of_leaks(&mut p, &left);
    }
    p.reporter
        .log()
        .add_recording(p.simulator.into_views().recording, p.launches.unwrap_or_default());
}
