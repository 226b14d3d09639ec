//! PyTorch's attention as a peer. It runs in a process of its own, which takes turns with this one.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::json;

use crate::error::{Error, Result};
use crate::scalar::Element;

pub struct PyTorch {
    python: Child,
    answers: BufReader<ChildStdout>,
    pub version: String,
}

/// Which of its kernels it may choose from.
#[derive(Clone, Copy, PartialEq)]
pub enum Backends {
    All,
    /// FlashAttention-2.
    Flash,
}

/// The fastest of them.
#[derive(Deserialize)]
pub struct Chosen {
    pub name: String,
    /// ‖result − reference‖ / ‖reference‖, on normal inputs of its own.
    pub error: f64,
}

impl PyTorch {
    pub fn start() -> Result<Self> {
        let mut command = Command::new("python3");
        command.args(["-c", include_str!("attention.py")]);
        let python =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn();
        let mut python =
            python.map_err(|error| Error::Unsupported(format!("cannot run python3: {error}")))?;
        let answers = BufReader::new(python.stdout.take().expect("it is piped"));
        let mut pytorch = Self { python, answers, version: String::new() };
        pytorch.version = pytorch.answer()?;
        Ok(pytorch)
    }

    /// Has it make inputs, and try its kernels on them.
    pub fn prepare(
        &mut self,
        element: Element,
        shape: [usize; 6],
        is_causal: bool,
        backends: Backends,
    ) -> Result<Chosen> {
        let (element, only_flash) = (element.to_string(), backends == Backends::Flash);
        self.ask(json!({"type": element, "shape": shape, "causal": is_causal, "flash": only_flash}))
    }

    /// The seconds of each of so many calls of the chosen kernel.
    pub fn time(&mut self, rounds: usize) -> Result<Vec<f64>> {
        self.ask(json!({"rounds": rounds}))
    }

    fn ask<T: DeserializeOwned>(&mut self, question: serde_json::Value) -> Result<T> {
        let questions = self.python.stdin.as_mut().expect("it is piped");
        writeln!(questions, "{question}").map_err(|_| has_ended())?;
        self.answer()
    }

    fn answer<T: DeserializeOwned>(&mut self) -> Result<T> {
        let mut line = String::new();
        self.answers.read_line(&mut line).map_err(|_| has_ended())?;
        let answer: std::result::Result<T, String> =
            serde_json::from_str(&line).map_err(|_| has_ended())?;
        answer.map_err(|why| Error::Unsupported(format!("PyTorch failed: {why}")))
    }
}

fn has_ended() -> Error {
    Error::Unsupported("python3 has ended; attention's peer is PyTorch, built for CUDA".into())
}

impl Drop for PyTorch {
    /// `wait` closes its input first, at which it ends.
    fn drop(&mut self) {
        _ = self.python.wait();
    }
}
