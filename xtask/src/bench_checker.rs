//! Times the checker on the unlike kernels of tests/speed/, and beside Oclgrind on one.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use crate::process::run_quietly;

#[derive(clap::Args)]
pub struct Args {
    /// The build of warplab to time [default: that of `cargo run`]
    #[arg(long)]
    binary: Option<PathBuf>,
    /// Another build of warplab to time on the same cases, which must give the same bits
    #[arg(long, value_name = "BINARY")]
    against: Option<PathBuf>,
    /// How many runs each figure is the median of
    #[arg(long, default_value = "3")]
    runs: std::num::NonZeroUsize,
}

/// What the cases that save a result call it.
const RESULT: &str = "out.npy";

/// Of a whole process.
struct Cost {
    seconds: f64,
    /// Summed over all threads, and little changed by whatever else the machine is doing.
    cpu_seconds: f64,
    peak_mib: f64,
    printed: String,
    result: Option<Vec<u8>>,
}

struct Bench<'a> {
    folder: &'a Path,
    runs: usize,
}

pub fn run(args: &Args) -> Result<()> {
    let programs = [("oclgrind-kernel", "oclgrind"), ("time", "time"), ("taskset", "util-linux")];
    for (program, package) in programs {
        which::which(program)
            .with_context(|| format!("this needs {program}: apt-get install {package}"))?;
    }
    let find = |path: &Path| which::which(path).with_context(|| format!("cannot run {path:?}"));
    let against = args.against.as_deref().map(find).transpose()?;
    let (warplab, folder) =
        (args.binary.as_deref().map_or_else(build, find)?, tempfile::tempdir()?);
    for file in ["speed/kernels.ptx", "peers/tiled.sim", "peers/tiled.cl"].map(Path::new) {
        let copy = folder.path().join(file.file_name().expect("it names a file"));
        fs::copy(crate::root().join("tests").join(file), copy)?;
    }
    let bench = Bench { folder: folder.path(), runs: args.runs.get() };
    bench.cases(&warplab, against.as_deref())?;
    bench.peers(&warplab)
}

impl Bench<'_> {
    fn cases(&self, warplab: &Path, against: Option<&Path>) -> Result<()> {
        let mut columns = vec!["kernel", "leans on", "ns", "with `--counters`", "peak MiB"];
        columns.extend(against.iter().flat_map(|_| ["ns before", "times as fast"]));
        println!("| {} |\n|{}", columns.join(" | "), " --- |".repeat(columns.len()));
        let cases = fs::read_to_string(crate::root().join("tests/speed/cases.txt"))?;
        let mut gains = Vec::new();
        for case in cases.lines().filter(|line| !line.starts_with('#')) {
            let [name, leans_on, arguments] = case.split(" | ").collect::<Vec<_>>()[..] else {
                bail!("a case needs three fields: {case}");
            };
            self.make_inputs(arguments)?;
            let arguments = format!("{arguments} --backend sim");
            let plain = self.measure(warplab, &arguments, 2)?;
            let counted = self.measure(warplab, &format!("{arguments} --counters --json"), 2)?;
            let report: Value = serde_json::from_str(&counted.printed)?;
            let instructions = report["counters"]["warp_instructions"].as_f64();
            let instructions = instructions.context("warplab gave no counters")?;
            let pace = |cost: &Cost| 1e9 * cost.cpu_seconds / instructions;
            let (ns, counted_ns, peak) = (pace(&plain), pace(&counted), plain.peak_mib);
            print!("| {name} | {leans_on} | {ns:.0} | {counted_ns:.0} | {peak:.0} |");
            if let Some(other) = against {
                let other = self.measure(other, &arguments, 2)?;
                ensure!(other.result == plain.result, "the results of {name} differ");
                let gain = other.cpu_seconds / plain.cpu_seconds;
                print!(" {:.0} | {gain:.1} |", pace(&other));
                gains.push(gain);
            }
            println!();
        }
        if let Some(least) = gains.iter().copied().reduce(f64::min) {
            let mean = gains.iter().product::<f64>().powf(1.0 / gains.len() as f64);
            println!("\nThe geometric mean is {mean:.1} times as fast, and the least {least:.1}.");
        }
        Ok(())
    }

    fn peers(&self, warplab: &Path) -> Result<()> {
        eprintln!("Running Oclgrind, which takes a while");
        let checks = "--data-races --uninitialized tiled.sim";
        let oclgrind = self.measure(Path::new("oclgrind-kernel"), checks, 2)?.seconds;
        let tiled = |size: u32, cores| {
            self.measure(warplab, &format!("tiled --size {size} --tile 32 --backend sim"), cores)
        };
        let ours = tiled(128, 2)?.seconds;
        let (ratio, gain) = (oclgrind / ours, tiled(512, 1)?.seconds / tiled(512, 2)?.seconds);
        println!(
            "\nAt 128, `tiled` takes {ours:.3} s, and Oclgrind {oclgrind:.1} s, which is {ratio:.0} \
             times as long. At 512, a second core makes it {gain:.2} times as fast."
        );
        ensure!(ratio >= 250.0, "the target is 250 times Oclgrind");
        ensure!(gain >= 1.7, "the target is 1.7 times for a second core");
        Ok(())
    }

    /// Writes each `2^N.npy` that the arguments name.
    fn make_inputs(&self, arguments: &str) -> Result<()> {
        for name in arguments.split([' ', '=', ',']) {
            let Some(power) = name.strip_prefix("2^").and_then(|it| it.strip_suffix(".npy")) else {
                continue;
            };
            let length = 1_usize << power.parse::<u32>()?;
            let header =
                format!("{{'descr': '<f4', 'fortran_order': False, 'shape': ({length},)}}");
            let mut bytes =
                [b"\x93NUMPY\x01\x00\x76\x00", format!("{header:117}\n").as_bytes()].concat();
            let mut state = 1_u64;
            for _ in 0..length {
                // Knuth's linear congruential generator, whose top bits are the best.
                state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
                bytes.extend(((state >> 40) as f32 / (1 << 24) as f32).to_le_bytes());
            }
            fs::write(self.folder.join(name), bytes)?;
        }
        Ok(())
    }

    /// The median run, on the first few cores.
    fn measure(&self, program: &Path, arguments: &str, cores: usize) -> Result<Cost> {
        /// The shell counts milliseconds, which `time` does not.
        const TIMED: &str = r#"TIMEFORMAT=$'\n%3U %3S'; time "$@""#;
        let mut costs = Vec::new();
        for _ in 0..self.runs {
            let (cores, start) = (format!("0-{}", cores - 1), Instant::now());
            let printed = run_quietly(
                Command::new("taskset")
                    .args(["--cpu-list", &cores, "time", "-f", "%M", "bash", "-c", TIMED, "bash"])
                    .arg(program)
                    .args(arguments.split(' '))
                    .env("LC_ALL", "C")
                    .current_dir(self.folder),
            )?;
            let seconds = start.elapsed().as_secs_f64();
            let last: Vec<_> = printed.trim_end().rsplitn(4, ['\n', ' ']).collect();
            let [peak_kib, system, user, printed] = last[..] else { bail!("time gave no figures") };
            let cpu_seconds = user.parse::<f64>()? + system.parse::<f64>()?;
            let (peak_mib, printed) = (peak_kib.parse::<f64>()? / 1024.0, printed.to_owned());
            let result = fs::read(self.folder.join(RESULT)).ok();
            if result.is_some() {
                fs::remove_file(self.folder.join(RESULT))?;
            }
            costs.push(Cost { seconds, cpu_seconds, peak_mib, printed, result });
        }
        costs.sort_by(|a, b| a.cpu_seconds.total_cmp(&b.cpu_seconds));
        Ok(costs.swap_remove(self.runs / 2))
    }
}

/// In the default profile, which is what `cargo run` gives people. Returns the binary's path.
fn build() -> Result<PathBuf> {
    let arguments = ["build", "--quiet", "--package", "host", "--message-format", "json"];
    let messages =
        run_quietly(Command::new(env!("CARGO")).args(arguments).current_dir(crate::root()))?;
    let executable =
        |line| Some(serde_json::from_str::<Value>(line).ok()?["executable"].as_str()?.into());
    messages.lines().find_map(executable).context("cargo built no binary")
}
