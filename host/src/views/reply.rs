//! What a command has to say, as text for people and as JSON for scripts, and its exit code.

use std::fmt::{Display, Write as _};
use std::io::{self, Write as _};
use std::process::ExitCode;

use clap::builder::styling::{AnsiColor, Style};
use serde::Serialize;
use serde_json::{Map, Value};

use crate::error::{Error, Result};

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default().bold();
pub const BAD: Style = AnsiColor::Red.on_default().bold();
pub const ACCENT: Style = AnsiColor::Cyan.on_default();

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Pass,
    /// It did as it was asked, and found no fault, but not everything was looked at.
    Unchecked,
    Fail,
    Invalid,
    Unsupported,
}

impl Status {
    fn exit_code(self) -> u8 {
        match self {
            Self::Pass | Self::Unchecked => 0,
            Self::Fail => 1,
            Self::Invalid => 2,
            Self::Unsupported => 3,
        }
    }

    pub fn of(error: &Error) -> Self {
        if matches!(error, Error::Invalid(_) | Error::OutOfMemory(_)) {
            Self::Invalid
        } else {
            Self::Unsupported
        }
    }
}

/// A command fills in both forms, and one of them is printed. The text may always have colour:
/// it is taken out where the terminal or `NO_COLOR` says so.
pub struct Reply {
    pub status: Status,
    /// In place of the status's own.
    pub exit_code: Option<u8>,
    as_json: bool,
    has_stdout: bool,
    text: String,
    fields: Map<String, Value>,
    notes: Vec<String>,
}

impl Reply {
    pub fn new(as_json: bool) -> Self {
        Self {
            status: Status::Pass,
            exit_code: None,
            as_json,
            has_stdout: true,
            text: String::new(),
            fields: Map::new(),
            notes: vec![],
        }
    }

    pub fn is_json(&self) -> bool {
        self.as_json
    }

    /// The text will go to stderr, because stdout is another program's.
    pub fn step_aside(&mut self) {
        self.has_stdout = false;
    }

    pub fn line(&mut self, line: impl Display) {
        writeln!(self.text, "{line}").expect("a String has room");
    }

    /// A line of the summary, such as `backend  sim`.
    pub fn fact(&mut self, label: &str, value: impl Display) {
        self.line(format_args!("{DIM}{label:<8}{DIM:#} {value}"));
    }

    /// The summary's last word, which also sets the status.
    pub fn verdict(&mut self, passed: bool, reason: impl Display) {
        let (status, style, word) =
            if passed { (Status::Pass, GOOD, "pass") } else { (Status::Fail, BAD, "fail") };
        self.status = status;
        self.conclude(style, word, reason);
    }

    /// The same for a kernel that was neither found wrong nor checked whole.
    pub fn no_verdict(&mut self, reason: impl Display) {
        self.status = Status::Unchecked;
        self.set("checked", false);
        self.conclude(BOLD, "not checked", reason);
    }

    fn conclude(&mut self, style: Style, word: &str, reason: impl Display) {
        self.set("verdict", reason.to_string());
        self.fact("verdict", format_args!("{style}{word}{style:#}: {reason}"));
    }

    /// Text followed by a blank line.
    pub fn paragraph(&mut self, text: impl Display) {
        self.line(format_args!("{}\n", text.to_string().trim_end_matches('\n')));
    }

    pub fn set(&mut self, field: &str, value: impl Serialize) {
        let value = serde_json::to_value(value).expect("fields are plain data");
        self.fields.insert(field.to_owned(), value);
    }

    /// So that these fields are there even if the command ends in an error.
    pub fn found_nothing_yet(&mut self) {
        self.set("faults", [(); 0]);
        self.set("warnings", [(); 0]);
    }

    /// Tells the user on stderr at once, and only once.
    pub fn note(&mut self, note: impl Display) {
        let note = note.to_string();
        if !self.notes.contains(&note) {
            say_now(format_args!("{BOLD}note:{BOLD:#} {note}"));
            self.notes.push(note);
        }
    }

    pub fn finish(mut self, outcome: Result<()>) -> ExitCode {
        let Err(error) = outcome else { return self.print("") };
        self.exit_code = None;
        self.status = Status::of(&error);
        self.set("message", error.to_string());
        self.print(&format!("{BAD}error:{BAD:#} {error}\n"))
    }

    /// For what clap has to say: a usage error, the help or the version.
    pub fn finish_with_usage(mut self, usage: &clap::Error) -> ExitCode {
        let (plain, styled) = (usage.render().to_string(), usage.render().ansi().to_string());
        if !usage.use_stderr() {
            self.set("message", plain);
            self.text = styled;
            return self.print("");
        }
        let ends = ["\n\nUsage:", "\n\nFor more information"].map(|part| plain.find(part));
        let cause = &plain[..ends.into_iter().flatten().min().unwrap_or(plain.len())];
        self.set("message", cause.trim_start_matches("error: "));
        self.status = Status::Invalid;
        self.print(&styled)
    }

    pub fn into_fields(self) -> Map<String, Value> {
        self.fields
    }

    /// The object, as one line. It takes the fields with it.
    pub fn json(&mut self) -> String {
        self.set("status", self.status);
        if !self.notes.is_empty() {
            self.set("notes", self.notes.clone());
        }
        format!("{}\n", Value::Object(std::mem::take(&mut self.fields)))
    }

    fn print(mut self, complaint: &str) -> ExitCode {
        let written = if self.as_json {
            io::stdout().write_all(self.json().as_bytes())
        } else if self.has_stdout {
            anstream::stdout().write_all(self.text.as_bytes())
        } else {
            anstream::stderr().write_all(self.text.as_bytes())
        };
        let mut stderr = anstream::stderr();
        let _ = write!(stderr, "{complaint}");
        match written {
            // A closed pipe only means that the reader has seen enough.
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
                let _ = writeln!(stderr, "{BAD}error:{BAD:#} cannot write the output: {error}");
                ExitCode::from(Status::Invalid.exit_code())
            }
            _ => ExitCode::from(self.exit_code.unwrap_or(self.status.exit_code())),
        }
    }
}

/// A line on stderr.
pub fn say_now(line: impl Display) {
    let _ = anstream::stderr().write_all(format!("{line}\n").as_bytes());
}

/// JSON has no NaN or infinity, so those are strings.
pub fn json_number(value: f64) -> Value {
    match value {
        _ if !value.is_finite() => value.to_string().into(),
        _ if value.fract() == 0.0 && value.abs() < 1e15 => (value as i64).into(),
        _ => value.into(),
    }
}

/// `1 block`, `4,096 blocks`.
pub fn count(number: impl TryInto<u64>, noun: &str) -> String {
    let number = number.try_into().unwrap_or(u64::MAX);
    format!("{} {noun}{}", indicatif::HumanCount(number), if number == 1 { "" } else { "s" })
}

/// How many of x, y and z a shape uses: at least one.
pub fn dimensions<T: PartialEq + From<u8>>(sides: &[T]) -> usize {
    sides.iter().rposition(|side| *side != T::from(1)).map_or(1, |axis| axis + 1)
}

/// `3,1`
pub fn commas(coordinates: &[impl ToString]) -> String {
    coordinates.iter().map(ToString::to_string).collect::<Vec<_>>().join(",")
}

/// `4x2`, without the sides of 1 at the end.
pub fn short_shape(sides: [u32; 3]) -> String {
    crate::units::shape_text(&sides[..dimensions(&sides)])
}
