//! A kernel's arguments, as they are spelt on the command line.

use std::path::{Path, PathBuf};

use warplab_runtime::raw::{Arg, Start, Tiles};

use super::numbers;
use crate::array::{Array, Rank};
use crate::cli::args::inputs;
use crate::cli::args::values::sides;
use crate::error::{Error, Result};
use crate::files::{self, ArrayOutput, Wanted};
use crate::limits;
use crate::scalar::Element;
use crate::task::Given;
use crate::views::reply::Reply;

#[derive(Default)]
pub struct Arguments {
    pub args: Vec<Arg<usize>>,
    /// An argument knows one by its place here.
    pub buffers: Vec<Buffer>,
}

pub struct Buffer {
    /// For reports.
    pub name: String,
    /// Its key in `results`: the file that it is saved as, or else the one that it came from.
    pub key: String,
    pub kind: Kind,
    /// It has bytes only if it was read.
    pub array: Array,
    /// What it was read from, as that was typed, with any type.
    pub origin: Option<String>,
    pub saved_as: Option<ArrayOutput>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    In,
    InOut,
    Out,
    Zeros,
}

impl Kind {
    fn named(word: &str) -> Option<Self> {
        let kinds =
            [("in", Self::In), ("inout", Self::InOut), ("out", Self::Out), ("zeros", Self::Zeros)];
        kinds.into_iter().find(|(name, _)| *name == word).map(|(_, kind)| kind)
    }
}

impl Arguments {
    pub fn parse(texts: &[String], reply: &mut Reply) -> Result<Self> {
        let mut all = Self::default();
        for (number, text) in (1..).zip(texts) {
            let label = format!("argument{number}");
            let arg = all.one(text, &label, reply);
            all.args.push(arg.map_err(|error| error.about(format!("argument {number}")))?);
        }
        Ok(all)
    }

    /// The buffers, as a task takes them.
    pub fn given(&self) -> Vec<Given<'_>> {
        let given = self.buffers.iter().map(|Buffer { name, kind, array, .. }| {
            Given::starting(
                name,
                array,
                match kind {
                    Kind::In => |bytes| Start::Input(bytes),
                    Kind::InOut => |bytes| Start::Bytes(bytes),
                    Kind::Out => |_| Start::Uninitialised,
                    Kind::Zeros => |_| Start::Zeros,
                },
            )
        });
        given.collect()
    }

    /// `label` names a buffer that has no file to be named after.
    pub fn one(&mut self, text: &str, label: &str, reply: &mut Reply) -> Result<Arg<usize>> {
        if text == "len" {
            let before = self.buffers.last().map(|before| Arg::size(before.array.len()));
            return before.ok_or_else(|| Error::Invalid("`len` has no buffer before it".into()));
        }
        let (word, value) = text.split_once('=').unwrap_or_default();
        if word == "struct" {
            let field = |(number, text): (usize, &str)| match text.starts_with("struct=") {
                true => Err(Error::Invalid("write an inner struct's fields in its place".into())),
                false => (self.one(text, &format!("{label}.{number}"), reply))
                    .map_err(|error| error.about(format!("field {number}"))),
            };
            return (1..).zip(fields(value)).map(field).collect::<Result<_>>().map(Arg::Struct);
        }
        if word == "map" {
            self.buffers.push(Buffer::read(Kind::In, value, label, reply)?);
            let number = self.buffers.len() - 1;
            return Ok(Arg::TensorMap(
                number,
                Tiles::for_the_kit(&self.buffers[number].array.shape)?.into(),
            ));
        }
        let buffer = match Kind::named(word) {
            Some(kind @ (Kind::In | Kind::InOut)) => Buffer::read(kind, value, label, reply)?,
            Some(kind) => Buffer::blank(kind, text, label)?,
            None => {
                return numbers::parse(word, value).unwrap_or_else(|| {
                    Err(Error::Invalid(format!(
                        "`{text}` should be len, or start with in=, inout=, out=, zeros=, map=, \
                         struct=, bool= or a type such as u32= or f32="
                    )))
                });
            }
        };
        self.add(buffer, label)
    }

    fn add(&mut self, mut buffer: Buffer, label: &str) -> Result<Arg<usize>> {
        for other in self.buffers.iter().filter(|other| other.kind != Kind::In) {
            if buffer.target().is_some() && buffer.target() == other.target() {
                let name = &buffer.key;
                return Err(Error::Invalid(format!("two outputs would be saved as {name}")));
            }
            // One file may be passed twice, to be updated in two places.
            if buffer.key == other.key && buffer.kind == Kind::InOut {
                (buffer.key, buffer.name) = (label.to_owned(), label.to_owned());
            }
        }
        self.buffers.push(buffer);
        Ok(Arg::Pointer(self.buffers.len() - 1, 0))
    }

    /// Refuses to save a result over a file that the run reads. `others` are those of the flags.
    pub fn check_apart(&self, others: &[&str]) -> Result<()> {
        for output in &self.buffers {
            let (Some(saved), name) = (&output.saved_as, &output.key) else { continue };
            let is_it = |path: &str| saved.file.replaces(path);
            let reads_it = |buffer: &Buffer| buffer.file().is_some_and(is_it);
            // `inout=a.npy,a.npy` says what it means.
            let is_read = self.buffers.iter().any(reads_it) && !reads_it(output);
            if is_read || others.iter().any(|path| is_it(path)) {
                return Err(Error::Invalid(format!(
                    "{name} is read, and a result would replace it"
                )));
            }
        }
        Ok(())
    }

    /// The result that goes by this file or name.
    pub fn result(&self, name: &str) -> Result<usize> {
        let results = || self.buffers.iter().enumerate().filter(|(_, it)| it.kind != Kind::In);
        let ways: [&dyn Fn(&Buffer) -> bool; 3] = [
            &|it| Path::new(&it.key).components().eq(Path::new(name).components()),
            &|it| it.file() == Some(name),
            &|it| it.name == name || stem(&it.key).is_some_and(|stem| stem == name),
        ];
        for is_it in ways {
            if let [(only, _)] = results().filter(|(_, it)| is_it(it)).collect::<Vec<_>>()[..] {
                return Ok(only);
            }
        }
        let keys: Vec<&str> = results().map(|(_, it)| it.key.as_str()).collect();
        Err(Error::Invalid(match keys.is_empty() {
            true => "there is no result: pass one with out=, zeros= or inout=".to_owned(),
            false => format!("`{name}` should be one of the results {}", keys.join(", ")),
        }))
    }
}

impl Buffer {
    /// `in=FILE[:TYPE]` or `inout=FILE[:TYPE][,OUT]`
    fn read(kind: Kind, value: &str, label: &str, reply: &mut Reply) -> Result<Self> {
        let is_file = |text: &str| Path::new(split_type(text).0).exists();
        let split = value.rsplit_once(',').filter(|(_, out)| {
            kind == Kind::InOut && !is_file(value) && !files::is_inline(split_type(out).0)
        });
        let (source, out) = split.map_or((value, None), |(source, out)| (source, Some(out)));
        let saved_as = out.map(|out| ArrayOutput::new(Path::new(out))).transpose()?;
        let word = if kind == Kind::In { "in" } else { "inout" };
        let (path, element) = split_type(source);
        let array = read(word, path, element, reply)?;
        saved_as.as_ref().map(|file| file.check_shape(&array.shape)).transpose()?;
        let name = stem(path);
        let key = out.or(name.as_ref().map(|_| path)).unwrap_or(label).to_owned();
        let name = name.or_else(|| stem(out?)).unwrap_or_else(|| label.to_owned());
        Ok(Self { name, key, kind, array, origin: Some(source.to_owned()), saved_as })
    }

    /// `out=FILE:TYPE:SHAPE`, or the same with `zeros`.
    fn blank(kind: Kind, text: &str, label: &str) -> Result<Self> {
        let (word, value) = text.split_once('=').unwrap_or_default();
        let [shape, element, path] = value.rsplitn(3, ':').collect::<Vec<_>>()[..] else {
            return Err(Error::Invalid(format!(
                "`{text}` needs a type and a shape, as in {word}=c.npy:f32:4x4"
            )));
        };
        let element = element.parse().map_err(Error::Invalid)?;
        let shape = sides(shape).map_err(Error::Invalid)?.0;
        limits::array_bytes(element, &shape)?;
        let file = ArrayOutput::new(Path::new(path))?;
        file.check_shape(&shape)?;
        let (name, key) = (stem(path).unwrap_or_else(|| label.to_owned()), path.to_owned());
        let array = Array { element, shape, bytes: Default::default() };
        Ok(Self { name, key, kind, array, origin: None, saved_as: Some(file) })
    }

    pub fn file(&self) -> Option<&str> {
        self.origin.as_deref().map(|origin| split_type(origin).0)
    }

    fn target(&self) -> Option<&PathBuf> {
        self.saved_as.as_ref().map(|output| &output.file.target)
    }
}

/// `a.csv:i32`, where the type may be left out.
pub fn split_type(text: &str) -> (&str, Option<Element>) {
    let typed = text.rsplit_once(':').and_then(|(path, ty)| Some((path, Some(ty.parse().ok()?))));
    typed.unwrap_or((text, None))
}

/// The values after `word=`.
pub fn read(word: &str, path: &str, element: Option<Element>, reply: &mut Reply) -> Result<Array> {
    let wanted = Wanted { rank: Rank::Any, types: element.as_slice() };
    let mut input = inputs::read(word, path, wanted, reply)?;
    if element.is_none() && input.is_text && input.stored_as.is_integer() {
        reply.note(format!("{path} is read as f32; for integers, write {word}={path}:i32"));
    }
    // A vector is saved as a column, and typed as a row.
    if input.is_text
        && (input.array.shape[1] == 1 || input.array.shape[0] == 1 && stem(path).is_none())
    {
        input.array.shape = vec![input.array.len()];
    }
    Ok(input.array)
}

/// A buffer is named after its file, if it has one.
fn stem(path: &str) -> Option<String> {
    let stem = Path::new(path).file_stem().filter(|_| path != "-" && !files::is_inline(path));
    stem.map(|stem| stem.to_string_lossy().into_owned())
}

/// Cuts a struct at each comma that a field follows. Those of `in=1,2,3` stay.
fn fields(text: &str) -> Vec<&str> {
    let (mut fields, mut start) = (Vec::new(), 0);
    for (comma, _) in text.match_indices(',') {
        let is_number =
            text[start..].split_once('=').is_none_or(|(word, _)| numbers::is_kind(word));
        let next = text[comma + 1..].split(',').next().unwrap_or_default().trim();
        if is_number || next == "len" || next.contains('=') {
            fields.push(text[start..comma].trim());
            start = comma + 1;
        }
    }
    fields.push(text[start..].trim());
    fields
}
