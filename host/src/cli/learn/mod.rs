//! `learn`: lists the exercises, writes them out, and grades them.

mod verdict;

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::{Value, json};

use super::args::ptx::FIRST_BUILD;
use crate::crates::KernelCrate;
use crate::error::{Error, Result};
use crate::learn::{Course, EXERCISES, Exercise, Progress, Standing, Verdict};
use crate::views::reply::{BOLD, DIM, Reply, count, say_now};
use crate::views::{progress, table};

pub const HELP: &str = "\
Examples:
  warplab learn new course       then, in that folder:
  warplab learn check --watch    grades each exercise as you save it
  warplab learn check guard      grades one
  warplab learn                  what have I passed?";

const BETWEEN_LOOKS: Duration = Duration::from_millis(200);

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    /// The course [default: the current folder, or one above it]
    #[arg(long, value_name = "DIR", global = true)]
    dir: Option<PathBuf>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Writes the exercises into a folder. In a course, writes only the files that are missing
    New {
        #[arg(value_name = "DIR")]
        folder: PathBuf,
    },
    /// Grades one exercise, or grades all and explains the first that fails
    Check {
        /// An exercise's name, number or file
        #[arg(value_name = "NAME", value_parser = exercise)]
        exercise: Option<&'static Exercise>,
        /// Go on, and grade each exercise whenever it is saved
        #[arg(long)]
        watch: bool,
    },
    /// Prints one answer to an exercise
    Solution {
        /// An exercise's name, number or file
        #[arg(value_name = "NAME", value_parser = exercise)]
        exercise: &'static Exercise,
    },
}

fn exercise(word: &str) -> std::result::Result<&'static Exercise, String> {
    Exercise::find(word).ok_or_else(|| {
        let names: Vec<_> = EXERCISES.iter().map(Exercise::name).collect();
        format!("the exercises are {}", names.join(", "))
    })
}

pub fn run(args: &Args, reply: &mut Reply) -> Result<()> {
    let course = Course::find(args.dir.as_deref()).ok_or_else(|| {
        Error::Invalid(match &args.dir {
            Some(folder) => format!("{} is no course; `warplab learn new DIR` makes one", folder.display()),
            None => "there is no course here; go to the folder that `warplab learn new DIR` made, or give it as --dir".into(),
        })
    });
    match args.action {
        None if args.dir.is_some() => list(Some(&course?), reply),
        None => list(course.ok().as_ref(), reply),
        Some(Action::New { ref folder }) => new(folder, reply)?,
        Some(Action::Solution { exercise }) => {
            reply.set("solution", exercise.solution);
            reply.line(exercise.solution.trim_end());
        }
        Some(Action::Check { watch: true, .. }) if reply.is_json() => {
            return Err(Error::Invalid("--json prints one object, so leave out --watch".into()));
        }
        Some(Action::Check { exercise, watch }) => {
            reply.found_nothing_yet();
            let course = course?;
            let grader = Grader { kernels: course.open_crate()?, course };
            match (exercise, watch) {
                (_, true) => grader.watch(exercise, reply),
                (Some(exercise), _) => grader.check_one(exercise, reply)?,
                (None, _) => grader.check_all(reply)?,
            }
        }
    }
    Ok(())
}

fn new(folder: &Path, reply: &mut Reply) -> Result<()> {
    let written = Course::create(folder)?;
    reply.set("course", folder.to_string_lossy());
    reply.set("written", written.iter().map(|path| path.to_string_lossy()).collect::<Vec<_>>());
    if written.contains(&folder.join("Cargo.toml")) {
        let (folder, first) = (folder.display(), EXERCISES[0].file());
        reply.line(format!("Made {folder}, with {}.", count(EXERCISES.len(), "exercise")));
        reply.line(format!("In that folder, open {first}, and leave this running:"));
        reply.line(format!("  {BOLD}warplab learn check --watch{BOLD:#}"));
    } else {
        reply.line(format!("{} is a course already, and keeps all your work.", folder.display()));
        written.iter().for_each(|path| reply.fact("wrote", path.display()));
    }
    Ok(())
}

/// Of each exercise, in order.
fn standings(course: &Course, reply: &mut Reply) -> Vec<Standing> {
    let progress = Progress::read(course).map_err(|error| reply.note(error)).unwrap_or_default();
    course.exercises().iter().map(|exercise| progress.standing(course, exercise)).collect()
}

fn first_not_passed(standings: &[Standing]) -> Option<&'static Exercise> {
    standings.iter().position(|&it| it != Standing::Passed).map(|index| &EXERCISES[index])
}

fn list(course: Option<&Course>, reply: &mut Reply) {
    let standings = course.map(|course| standings(course, reply));
    let (mut cells, mut json) = (Vec::new(), Vec::new());
    for (index, it) in EXERCISES.iter().enumerate() {
        let standing =
            standings.as_ref().map(|all| all.get(index).copied().unwrap_or(Standing::New));
        let word = match standing {
            None | Some(Standing::New) => "",
            Some(Standing::Started) => "started",
            Some(Standing::Passed) => "passed",
            Some(Standing::Changed) => "changed since it passed",
        };
        cells.push([(index + 1).to_string(), it.name(), it.title().into(), word.into()]);
        json.push(json!({"name": it.name(), "title": it.title(), "file": it.file(), "progress": standing}));
    }
    reply.set("exercises", json);
    reply.paragraph(table::table(cells, 0..1));
    match course {
        Some(course) => point_onward(course, reply),
        None => reply.line("Write them out with `warplab learn new course`."),
    }
}

fn point_onward(course: &Course, reply: &mut Reply) {
    let standings = standings(course, reply);
    let passed = standings.iter().filter(|&&it| it == Standing::Passed).count();
    reply.fact("passed", format!("{passed} of {}", standings.len()));
    if standings.len() < EXERCISES.len() {
        let newer = count(EXERCISES.len() - standings.len(), "exercise");
        reply.fact("newer", format!("{newer}, which `warplab learn new .` in the course adds"));
    }
    let next = first_not_passed(&standings);
    reply.set("next", next.map(Exercise::name));
    match next {
        Some(it) => {
            reply.fact("next", format!("{}: {}", course.path(it.file()).display(), it.title()))
        }
        None => reply.fact("next", "a crate of your own: `warplab new mine`"),
    }
}

struct Grader {
    course: Course,
    kernels: KernelCrate,
}

impl Grader {
    /// Also returns the source that the verdict is on.
    fn grade(&self, exercise: &Exercise, reply: &mut Reply) -> Result<(String, Verdict)> {
        let (source, verdict) =
            self.course.check(&self.kernels, exercise, || reply.note(FIRST_BUILD))?;
        if matches!(verdict, Verdict::Pass { .. }) {
            // It shows a failure that is mended now. There may be none.
            let _ = fs::remove_file(self.course.page(exercise));
            if let Err(error) = Progress::record_pass(&self.course, exercise, source.clone()) {
                reply.note(format!("progress is not being saved: {error}"));
            }
        }
        Ok((source, verdict))
    }

    fn check_one(&self, exercise: &Exercise, reply: &mut Reply) -> Result<()> {
        let (_, verdict) = self.grade(exercise, reply)?;
        self.report(exercise, verdict, reply)
    }

    fn report(&self, exercise: &Exercise, verdict: Verdict, reply: &mut Reply) -> Result<()> {
        reply.set("exercises", [verdict::json(exercise, &verdict)]);
        let passed = matches!(verdict, Verdict::Pass { .. });
        verdict::explain(&self.course, exercise, verdict, reply)?;
        if passed {
            point_onward(&self.course, reply);
        }
        Ok(())
    }

    fn check_all(&self, reply: &mut Reply) -> Result<()> {
        let (bar, mut verdicts) = (progress::Progress::new("exercises"), Vec::new());
        let exercises = self.course.exercises();
        for exercise in exercises {
            verdicts.push((exercise, self.grade(exercise, reply)?.1));
            bar.update(verdicts.len() as u64, exercises.len() as u64);
        }
        bar.clear();
        let json: Vec<Value> =
            verdicts.iter().map(|(it, verdict)| verdict::json(it, verdict)).collect();
        reply.set("exercises", json);
        let width = EXERCISES.iter().map(|it| it.name().len()).max().unwrap_or(0);
        for (exercise, verdict) in &verdicts {
            reply.line(format!("{:<width$}  {}", exercise.name(), verdict::in_short(verdict)));
        }
        reply.line("");
        match verdicts.into_iter().find(|(_, verdict)| !matches!(verdict, Verdict::Pass { .. })) {
            Some((exercise, verdict)) => verdict::explain(&self.course, exercise, verdict, reply)?,
            None => {
                reply.verdict(true, count(exercises.len(), "exercise"));
                point_onward(&self.course, reply);
            }
        }
        Ok(())
    }

    /// Starts with `first`, or else with the first exercise that has not passed. Only Ctrl-C ends it.
    fn watch(&self, first: Option<&'static Exercise>, reply: &mut Reply) -> ! {
        let look = || EXERCISES.iter().map(|it| self.course.source(it).ok()).collect::<Vec<_>>();
        let mut seen = look();
        let mut due = first
            .or(first_not_passed(&standings(&self.course, reply)))
            .or(self.course.exercises().last());
        loop {
            if let Some(exercise) = due {
                say_now(format_args!("\n{DIM}{:─<80}{DIM:#}", format!("── {} ", exercise.name())));
                let mut round = Reply::new(false);
                let outcome = self.grade(exercise, &mut round).and_then(|(source, verdict)| {
                    // That may be a later text than the one that was seen.
                    if !source.is_empty() {
                        seen[exercise.number() - 1] = Some(source);
                    }
                    self.report(exercise, verdict, &mut round)
                });
                round.finish(outcome);
                say_now(format_args!(
                    "\n{DIM}Save an exercise to have it graded. Ctrl-C stops.{DIM:#}"
                ));
            }
            std::thread::sleep(BETWEEN_LOOKS);
            // One at a time, so that none is missed when several are saved together. An editor may
            // take a file away for a moment as it saves.
            let mut now = look();
            let changed =
                (0..now.len()).find(|&index| now[index].is_some() && now[index] != seen[index]);
            due = changed.map(|index| {
                seen[index] = now[index].take();
                &EXERCISES[index]
            });
        }
    }
}
