//! The learner's folder: a crate in which each exercise is a target of its own, so that one which
//! does not compile is in no other's way.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::{env, fs};

use super::exercises::{EXERCISES, Exercise};
use super::grade::{Verdict, grade};
use crate::crates::{self, KernelCrate};
use crate::error::{Error, Result};
use crate::files::Output;
use crate::reading;

const PACKAGE: &str = "warplab-course";
const MANIFEST: &str = include_str!("../../../gpu/exercises/Cargo.toml.in");
/// How many exercises every course has.
const FIRST_RELEASED: usize = 22;
const PAGES: &str = "pages";
const MAX_SOURCE_BYTES: u64 = 1 << 20;
/// How often a file is compiled, if it is saved again each time.
const ATTEMPTS: usize = 5;

pub struct Course {
    /// Empty for the current folder, so that paths are short.
    folder: PathBuf,
}

impl Course {
    /// In a course that is there already, writes only what is missing or was cut short, and brings it
    /// up to date if it lacks exercises. Returns the files that it wrote.
    pub fn create(folder: &Path) -> Result<Vec<PathBuf>> {
        if is_course(folder) {
            Self { folder: folder.into() }.add_newer_exercises()?;
        }
        let manifest = MANIFEST.to_owned() + &EXERCISES.iter().map(target).collect::<String>();
        let starts = EXERCISES.iter().map(|it| (folder.join(it.file()), it.start.into()));
        let mut files = vec![(folder.join("Cargo.toml"), manifest.into())];
        files.extend(starts.chain(crates::kit_files(folder)));
        if is_course(folder) || is_cut_short(&files[0]) {
            for (path, _) in files.iter().filter(|file| is_cut_short(file)) {
                // One that cannot be removed stays, like any other that is there.
                let _ = fs::remove_file(path);
            }
            files.retain(|(path, _)| path.symlink_metadata().is_err());
        }
        let written = files.iter().map(|(path, _)| path.clone()).collect();
        crates::write_crate(folder, files, "target/\n/pages/\n")?;
        Ok(written)
    }

    /// The first so many, if an earlier warplab made it.
    pub fn exercises(&self) -> &'static [Exercise] {
        let manifest = fs::read_to_string(self.path("Cargo.toml")).unwrap_or_default();
        let last = EXERCISES.iter().rposition(|it| manifest.contains(&it.file()));
        last.filter(|last| last + 1 >= FIRST_RELEASED).map_or(EXERCISES, |last| &EXERCISES[..=last])
    }

    /// Lists them in the manifest. They need today's kit, so the one that is there is moved aside.
    fn add_newer_exercises(&self) -> Result<()> {
        let (newer, kit) = (&EXERCISES[self.exercises().len()..], self.path(crates::LONE_KIT));
        if newer.is_empty() {
            return Ok(());
        }
        let aside = (1..).map(|n| kit.with_extension(format!("old{n}"))).find(|it| !it.exists());
        let moved = aside.filter(|_| kit.exists()).map_or(Ok(()), |aside| fs::rename(&kit, aside));
        let targets: String = newer.iter().map(target).collect();
        let added = moved.and_then(|()| {
            let mut file = fs::File::options().append(true).open(self.path("Cargo.toml"))?;
            file.write_all(targets.as_bytes())
        });
        added.map_err(|error| {
            Error::Invalid(format!("cannot bring {} up to date: {error}", self.folder.display()))
        })
    }

    /// The one in this folder, or else in the current one or any above it.
    pub fn find(given: Option<&Path>) -> Option<Self> {
        let here = env::current_dir().unwrap_or_default();
        let above = here.ancestors().skip(1);
        let folders: Vec<&Path> = match given {
            Some(folder) => vec![folder],
            None => [Path::new("")].into_iter().chain(above).collect(),
        };
        folders.into_iter().find(|it| is_course(it)).map(|folder| Self { folder: folder.into() })
    }

    /// Of a file in it, as the learner would type it.
    pub fn path(&self, file: impl AsRef<Path>) -> PathBuf {
        self.folder.join(file)
    }

    /// Where the page of its latest failure goes.
    pub fn page(&self, exercise: &Exercise) -> PathBuf {
        self.path(format!("{PAGES}/{}.html", exercise.name()))
    }

    /// Makes the pages' folder, if it is not there yet.
    pub fn page_output(&self, exercise: &Exercise) -> Result<Output> {
        // If that fails, `for_page` says so.
        let _ = fs::create_dir(self.path(PAGES));
        Output::for_page(&self.page(exercise))
    }

    pub fn source(&self, exercise: &Exercise) -> Result<String> {
        if exercise.number() > self.exercises().len() {
            let cure = "`warplab learn new .` there adds it, and keeps all your work";
            return Err(Error::Invalid(format!("it is newer than this course; {cure}")));
        }
        let path = self.path(exercise.file());
        if path.symlink_metadata().map_or(true, |file| file.is_file() && file.len() == 0) {
            let cure = "`warplab learn new .` in the course writes it afresh";
            return Err(Error::Invalid(format!("it is missing or empty; {cure}")));
        }
        reading::read_text(&path, MAX_SOURCE_BYTES)
    }

    pub fn open_crate(&self) -> Result<KernelCrate> {
        let is_here = self.folder.as_os_str().is_empty();
        KernelCrate::open(if is_here { ".".as_ref() } else { &self.folder })
            .map_err(crates::build_error)
    }

    /// Also returns the source that the verdict is on. An error is one that would stop every exercise.
    pub fn check(
        &self,
        kernels: &KernelCrate,
        exercise: &Exercise,
        mut before_first_build: impl FnMut(),
    ) -> Result<(String, Verdict)> {
        let path = self.path(exercise.file());
        for _ in 0..ATTEMPTS {
            let revision = revision_of(&path);
            let source = match self.source(exercise) {
                Ok(source) => source,
                Err(error) => return Ok((String::new(), Verdict::Ungraded(error))),
            };
            let built = kernels.compile_example(&exercise.name(), &mut before_first_build);
            // rustc reads the file for itself, so after a save it may have compiled another text.
            if revision_of(&path) != revision
                || self.source(exercise).ok().as_ref() != Some(&source)
            {
                continue;
            }
            let verdict = match built.map_err(crates::build_error)? {
                Ok(ptx) => grade(exercise, &path.to_string_lossy(), &source, ptx)
                    .unwrap_or_else(Verdict::Ungraded),
                Err(complaint) => Verdict::DoesNotCompile(complaint),
            };
            return Ok((source, verdict));
        }
        let cause = "it kept changing while it was compiled; check it again";
        Ok((String::new(), Verdict::Ungraded(Error::Invalid(cause.into()))))
    }
}

/// Its lines in the manifest.
fn target(exercise: &Exercise) -> String {
    let (name, file) = (exercise.name(), exercise.file());
    format!("\n[[example]]\nname = \"{name}\"\npath = \"{file}\"\ncrate-type = [\"lib\"]\n")
}

/// Differs after every save, even one that brings the old text back.
fn revision_of(path: &Path) -> Option<impl PartialEq + use<>> {
    let file = fs::metadata(path).ok()?;
    // A file that is moved into place keeps its date, but not this one.
    #[cfg(unix)]
    let changed = {
        use std::os::unix::fs::MetadataExt;
        (file.ctime(), file.ctime_nsec())
    };
    #[cfg(not(unix))]
    let changed = file.created().ok();
    Some((file.modified().ok(), changed))
}

/// Whether the file holds only the start of these bytes, as after a crash. Replacing it loses nothing.
fn is_cut_short((path, whole): &(PathBuf, Vec<u8>)) -> bool {
    let is_shorter = |file: fs::Metadata| file.is_file() && file.len() < whole.len() as u64;
    path.symlink_metadata().is_ok_and(is_shorter)
        && fs::read(path).is_ok_and(|start| whole.starts_with(&start))
}

fn is_course(folder: &Path) -> bool {
    fs::read_to_string(folder.join("Cargo.toml"))
        .is_ok_and(|manifest| manifest.contains(&format!("\"{PACKAGE}\"")))
}
