//! `tune`: measures a GPU for the cost model of `matmul` or of `attention`, and fits the model's rates.

use std::fs::OpenOptions;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Instant;

use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use warplab_runtime::raw::Fusing;

use crate::device::open_gpu;
use crate::error::{Error, Result};
use crate::files::Output;
use crate::ops::random::{self, Values};
use crate::scalar::Element;
use crate::tune::{self, Choices, attention, shapes, sweep};
use crate::views::progress::Progress;
use crate::views::reply::{Reply, count};
use crate::views::table::table;

#[derive(clap::Subcommand)]
pub enum Step {
    /// Times many candidates on random shapes, and adds the times to a file
    Measure {
        /// One line of JSON for each shape
        file: PathBuf,
        /// Which shapes
        #[arg(long)]
        seed: u64,
        /// How long to go on
        #[arg(long, default_value_t = 240)]
        seconds: u64,
        /// For `attention`, in place of `matmul`
        #[arg(long)]
        attention: bool,
    },
    /// Fits the rates to measured times, and writes them as Rust
    Fit {
        /// What `measure` wrote
        file: PathBuf,
        /// In a checkout, host/ops/src/matmul/cost/rates.rs or host/ops/src/attention/rates.rs
        #[arg(long)]
        out: PathBuf,
        /// For `attention`, in place of `matmul`
        #[arg(long)]
        attention: bool,
    },
}

pub fn run(step: &Step, reply: &mut Reply) -> Result<()> {
    match *step {
        Step::Measure { ref file, seed, seconds, attention } => {
            measure(file, seed, seconds, attention, reply)
        }
        Step::Fit { ref file, ref out, attention } => fit(file, out, attention, reply),
    }
}

fn measure(path: &Path, seed: u64, seconds: u64, attention: bool, reply: &mut Reply) -> Result<()> {
    let gpu = open_gpu(Fusing::Allowed)?;
    let cannot_write = |error| Error::Invalid(format!("cannot write {}: {error}", path.display()));
    let mut file = OpenOptions::new().create(true).append(true).open(path).map_err(cannot_write)?;
    let count_of_values = if attention { attention::MAX_VALUES } else { shapes::MAX_ELEMENTS };
    let values = |element| random::array(element, &[count_of_values], Values::Normal, seed, 0);
    // f16 takes as long as bf16, and the 16-bit kernels have the most candidates.
    let (wide, narrow) = (values(Element::F32)?, values(Element::Bf16)?);
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
    let (start, progress, mut done) = (Instant::now(), Progress::new("seconds"), 0);
    while start.elapsed().as_secs() < seconds {
        let values = if done % 3 == 0 { &wide } else { &narrow };
        let line = if attention {
            serde_json::to_string(&attention::measure(&gpu, [values, &narrow], done, &mut rng)?)
        } else {
            serde_json::to_string(&sweep::measure(&gpu, values, shapes::draw(&mut rng), &mut rng)?)
        };
        file.write_all((line.expect("it is numbers and text") + "\n").as_bytes())
            .map_err(cannot_write)?;
        done += 1;
        progress.update(start.elapsed().as_secs(), seconds);
    }
    reply.set("shapes", done);
    reply.line(format_args!("added {} to {}", count(done, "shape"), path.display()));
    Ok(())
}

fn fit(path: &Path, out: &Path, attention: bool, reply: &mut Reply) -> Result<()> {
    let out = Output::new(out)?;
    let (source, choices) = match attention {
        true => attention::fit(&sweep::read(path)?)?,
        false => tune::fit(&sweep::read(path)?)?,
    };
    out.write(|file| file.write_all(source.as_bytes()))?;
    let headings = ["type", "shapes held out", "chosen / best: geometric mean", "most"];
    let rows = choices.iter().map(|&Choices { ref element, shapes, mean_regret, worst_regret }| {
        [
            element.clone(),
            shapes.to_string(),
            format!("{mean_regret:.3}"),
            format!("{worst_regret:.3}"),
        ]
    });
    reply.line(table([headings.map(String::from)].into_iter().chain(rows), 1..));
    reply.set("choices", choices);
    Ok(())
}
