//! The launches that `tests/estimate/timed/` lists, one to a line:
//!
//! ```text
//! job kernel grid block argument... => seconds on an H100, once it has been timed
//! ```
//!
//! The cases of one job give the same result in different ways. An argument is a number such as
//! `u32=2^20`, a buffer of zeros such as `f32[64]`, one of random values below a bound such as
//! `u32[64]<10`, or `len` for the last buffer's length. `shared=BYTES` gives dynamic shared memory, and
//! `times=N` repeats the launch.

use std::collections::HashMap;
use std::sync::Arc;

use rayon::prelude::*;
use warplab_ptx::Module;
use warplab_runtime::raw::{Arg, Launch, Start};

use crate::array::Array;
use crate::ops::random::{self, Values};
use crate::scalar::{Element, Number, Stored, with_type};
use crate::task::{Given, Task};
use crate::work::Work;

pub struct Case {
    /// All before the arrow.
    pub text: String,
    pub time: Option<String>,
}

/// The kernels, and the random buffers that the cases so far have asked for.
pub struct Supplies {
    modules: Vec<Arc<Module>>,
    buffers: HashMap<String, Array>,
}

/// Tests start in `host/`.
pub fn path(set: &str) -> String {
    format!("../tests/estimate/timed/{set}.txt")
}

impl Case {
    pub fn parse(line: &str) -> Option<Self> {
        let mut parts = line.split(" => ").map(str::to_owned);
        let text = parts.next().filter(|text| !text.starts_with('#'))?;
        Some(Self { text, time: parts.next() })
    }
}

/// A case's launch, and its arrays: the name, type, shape and any values of each.
pub struct Timed<'a> {
    arrays: Vec<(String, Element, [usize; 1], Option<&'a Array>)>,
    pub launch: Launch,
    args: Vec<Arg<usize>>,
    times: usize,
}

impl Timed<'_> {
    pub fn task(&self) -> Task<'_> {
        let given = self.arrays.iter().map(|(name, element, shape, values)| {
            let start = values.map_or(Start::Zeros, |array| Start::Input(array.bytes.as_slice()));
            Given { name, element: *element, shape, start }
        });
        Task::new(given.collect(), |_, buffers| {
            let args = self.args.iter().map(|arg| arg.map(&|&place| buffers[place].clone()));
            Ok(Work::new(
                vec![Launch { args: args.collect(), ..self.launch.clone() }; self.times],
                [],
            ))
        })
    }
}

impl Supplies {
    pub fn new() -> Self {
        let read = |name| std::fs::read_to_string(format!("../target/timed/{name}.ptx"));
        let parse = |name| Module::parse(read(name).expect("run build.sh first")).unwrap();
        Self { modules: ["micro", "judged", "rust"].map(parse).into(), buffers: HashMap::new() }
    }

    pub fn timed(&mut self, case: &Case) -> Timed<'_> {
        let words: Vec<&str> = case.text.split(' ').collect();
        let [_, entry, grid, block, arguments @ ..] = &words[..] else { panic!("{}", case.text) };
        for &word in arguments {
            if let Some((element, length, Some(bound))) = buffer(word) {
                self.buffers.entry(word.into()).or_insert_with(|| below(element, length, bound));
            }
        }
        let (mut arrays, mut args) = (Vec::new(), Vec::new());
        let (mut dynamic_shared_bytes, mut times) = (0, 1);
        for &word in arguments {
            args.push(match (word.split_once('='), buffer(word)) {
                (Some(("shared", bytes)), _) => {
                    dynamic_shared_bytes = number(bytes) as u32;
                    continue;
                }
                (Some(("times", count)), _) => {
                    times = number(count);
                    continue;
                }
                (Some(("u32", value)), _) => Arg::of(number(value) as u32),
                (Some(("u64", value)), _) => Arg::size(number(value)),
                (Some(("f32", value)), _) => Arg::of::<f32>(value.parse().unwrap()),
                (Some((_, value)), _) => Arg::of::<f64>(value.parse().unwrap()),
                (_, Some((element, length, _))) => {
                    let name = format!("argument{}", args.len() + 1);
                    let (values, shape) = (self.buffers.get(word), [length]);
                    arrays.push((name, element, shape, values));
                    Arg::Pointer(arrays.len() - 1, 0)
                }
                _ => Arg::size(arrays.last().unwrap().2[0]),
            });
        }
        let module = self.modules.iter().find(|module| module.entry(entry).is_ok()).unwrap();
        let launch = Launch::new(module, entry.to_string(), sides(grid), sides(block), vec![]);
        Timed { arrays, launch: Launch { dynamic_shared_bytes, ..launch }, args, times }
    }
}

fn number(text: &str) -> usize {
    text.strip_prefix("2^").map_or_else(|| text.parse().unwrap(), |power| 1 << number(power))
}

fn sides(text: &str) -> [u32; 3] {
    let mut sides = text.split('x').map(|side| number(side) as u32);
    [(); 3].map(|()| sides.next().unwrap_or(1))
}

fn buffer(word: &str) -> Option<(Element, usize, Option<usize>)> {
    let (element, rest) = word.split_once('[')?;
    let (length, bound) = rest.split_once(']')?;
    Some((element.parse().unwrap(), number(length), bound.strip_prefix('<').map(number)))
}

fn below(element: Element, length: usize, bound: usize) -> Array {
    let fractions = random::array(Element::F64, &[length], Values::Uniform, 0, 0).unwrap();
    let scale = |fraction: f64| {
        let value = fraction * bound as f64;
        Number::Real(if element.is_integer() { value.floor() } else { value })
    };
    let mut array = Array::zeroed(element, &[length]).unwrap();
    with_type!(element, T => {
        let values = array.values_mut::<T>().par_iter_mut().zip(fractions.values::<f64>());
        values.for_each(|(value, &fraction)| *value = T::from_number(scale(fraction)).unwrap())
    });
    array
}
