//! Tells a learner what the grader made of an exercise.

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use serde_json::{Value, json};
use warplab_ptx::Location;
use warplab_sim::FaultKind;

use crate::error::Result;
use crate::learn::{Course, Exercise, Failure, OVER_BUDGET, Objection, Verdict};
use crate::views::ran::Ran;
use crate::views::reply::{BAD, GOOD, Reply, Status, count};
use crate::views::sources::Sources;
use crate::views::{page, table};

/// Why it did not pass: `compile-error`, `not-graded`, or the kind of a fault or an objection.
fn reason(verdict: &Verdict) -> Option<&'static str> {
    match verdict {
        Verdict::Pass { .. } => None,
        Verdict::DoesNotCompile(_) => Some("compile-error"),
        Verdict::Ungraded(_) => Some("not-graded"),
        Verdict::Fail(failure) => {
            let fault = failure.outcome.faults.first().map(|fault| fault.kind.name());
            fault.or(failure.objections.first().map(|objection| objection.kind))
        }
    }
}

pub fn in_short(verdict: &Verdict) -> String {
    reason(verdict).map_or(format!("{GOOD}pass{GOOD:#}"), |why| format!("{BAD}fail{BAD:#}: {why}"))
}

pub fn json(exercise: &Exercise, verdict: &Verdict) -> Value {
    let mut row = match verdict {
        Verdict::Pass { cases, spending, .. } => {
            json!({"status": Status::Pass, "cases": cases, "budgets": spending})
        }
        Verdict::Fail(failure) => {
            let Failure { case, spending, objections, .. } = &**failure;
            let mut row = json!({"status": Status::Fail, "shape": case.shape, "budgets": spending});
            if let Some(objection) = objections.first() {
                row["message"] = objection.message.as_str().into();
            }
            row
        }
        Verdict::DoesNotCompile(complaint) => {
            let plain = anstream::adapter::strip_str(complaint).to_string();
            json!({"status": Status::Fail, "message": plain})
        }
        Verdict::Ungraded(error) => {
            json!({"status": Status::of(error), "message": error.to_string()})
        }
    };
    row["name"] = exercise.name().into();
    row["reason"] = reason(verdict).into();
    row
}

pub fn explain(
    course: &Course,
    exercise: &Exercise,
    verdict: Verdict,
    reply: &mut Reply,
) -> Result<()> {
    let (name, file) = (exercise.name(), course.path(exercise.file()));
    reply.set("exercise", &name);
    let why = match verdict {
        Verdict::Ungraded(error) => return Err(error.about(file.display())),
        Verdict::Pass { cases, measured, spending } => {
            for spent in &spending {
                reply.fact("budget", format!("{spent}, at {measured}"));
            }
            reply.verdict(true, format!("`{name}` is right in {}", count(cases, "case")));
            return Ok(());
        }
        Verdict::DoesNotCompile(complaint) => {
            reply.paragraph(complaint);
            format!("`{name}` does not compile")
        }
        Verdict::Fail(failure) => {
            let case = &failure.case.name;
            let why = match failure.objections.first().map(|objection| objection.kind) {
                None => {
                    format!("`{name}` is wrong, and the smallest case that shows it has {case}")
                }
                Some(OVER_BUDGET) => format!("`{name}` is right, but over its budget at {case}"),
                Some(_) => format!("`{name}` is right, but skips its lesson"),
            };
            show(course, exercise, &failure, &why, reply)?;
            why
        }
    };
    reply.set("hint", exercise.hint);
    reply.fact("file", file.display());
    reply.fact("hint", exercise.hint);
    reply.verdict(false, why);
    Ok(())
}

/// In the style of a fault.
fn render(objection: &Objection, sources: &Sources) -> String {
    let snippet = objection.location.as_ref().and_then(|at| {
        let (path, index) = (at.file.as_deref()?, (at.line as usize).checked_sub(1)?);
        let line = sources.read(path)?.lines().nth(index)?.to_owned();
        let code = AnnotationKind::Primary.span(line.len() - line.trim_start().len()..line.len());
        let snippet = Snippet::source(line).path(path).line_start(index + 1);
        Some(snippet.annotation(code.label(objection.label)))
    });
    let title = Level::ERROR.primary_title(&objection.message).id(objection.kind);
    Renderer::styled().render(&[title.elements(snippet)])
}

fn show(
    course: &Course,
    exercise: &Exercise,
    failure: &Failure,
    why: &str,
    reply: &mut Reply,
) -> Result<()> {
    let Failure { source, case, outcome, objections, .. } = failure;
    let recorded = failure.record(page::ROOM)?;
    let (ran, file) = (Ran::of(outcome), course.path(exercise.file()));
    // The learner may have saved the file again by now.
    let sources = Sources::of(exercise.name() + ".ptx", vec!["".into()])
        .with_text(exercise.file().into(), source.clone());
    reply.set("shape", &case.shape);
    ran.print_course(false, reply);
    if let Some(fault) = outcome.faults.first() {
        for input in case.buffers.iter().filter(|buffer| buffer.is_given()) {
            reply.paragraph(table::array(input.name, &input.array));
        }
        let (result, made, expected) = case.results(outcome);
        reply.paragraph(table::array(&format!("the right {result}"), &expected.values));
        if fault.kind == FaultKind::WrongResult {
            reply.paragraph(table::array(&format!("your {result}"), &made));
        }
    }
    ran.print_findings(false, &sources, reply);
    objections.iter().for_each(|it| reply.paragraph(render(it, &sources)));
    ran.print_launches(reply);

    let ran = Ran { views: &recorded.views, ..ran };
    let line = source.lines().take_while(|line| line.starts_with("//!")).count() as u32 + 1;
    let start = Location { file: Some(file.to_string_lossy().into()), line, column: 0 };
    match course.page_output(exercise) {
        Ok(output) => {
            let html = page::render_exercise(&ran, &sources, why.into(), objections, start);
            page::save(&output, &html, reply);
        }
        Err(error) => reply.note(format!("the page was not saved: {error}")),
    }
    Ok(())
}
