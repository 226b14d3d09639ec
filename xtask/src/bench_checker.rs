//! Times the checker beside Oclgrind on the same kernel, and measures how it grows.

use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use crate::process::run_quietly;

const MIB: f64 = (1 << 20) as f64;

struct Cost {
    seconds: f64,
    /// Summed over all threads, and little changed by whatever else the machine is doing.
    cpu_seconds: f64,
    peak_mib: f64,
}

pub fn run() -> Result<()> {
    let programs = [("oclgrind-kernel", "oclgrind"), ("time", "time"), ("taskset", "util-linux")];
    for (program, package) in programs {
        which::which(program)
            .with_context(|| format!("this needs {program}: apt-get install {package}"))?;
    }
    let warplab = build()?;
    eprintln!("Running Oclgrind, which takes a while");
    let oclgrind =
        measure(&["oclgrind-kernel", "--data-races", "--uninitialized", "tiled.sim"], 2, 3)?;

    println!(
        "| checker | size | cores | seconds | CPU ns a warp instruction | peak MiB | allowed MiB |"
    );
    println!("| --- | --- | --- | --- | --- | --- | --- |");
    println!("| Oclgrind | 128 | 2 | {:.1} | | {:.0} | |", oclgrind.seconds, oclgrind.peak_mib);
    let mut rows = Vec::new();
    for (size, runs) in [(128, 31), (512, 5)] {
        let side = size.to_string();
        let command = [&warplab, "tiled", "--size", &side, "--tile", "32", "--backend", "sim"];
        let instructions = instructions(&command)?;
        let allowed = 10.0 * f64::from(3 * 4 * size * size) / MIB + 64.0;
        for cores in [1, 2] {
            let Cost { seconds, cpu_seconds, peak_mib } = measure(&command, cores, runs)?;
            let pace = 1e9 * cpu_seconds / instructions;
            println!(
                "| warplab | {size} | {cores} | {seconds:.3} | {pace:.0} | {peak_mib:.0} | {allowed:.0} |"
            );
            ensure!(peak_mib < allowed, "the checker took too much memory");
            rows.push((seconds, pace));
        }
    }
    let ratio = oclgrind.seconds / rows[1].0;
    let [small, large] = [0, 2].map(|one_core| rows[one_core].0 / rows[one_core + 1].0);
    println!(
        "\nAt 128, warplab is {ratio:.0} times as fast as Oclgrind. A second core makes it \
         {small:.2} times as fast there, and {large:.2} times at 512."
    );
    ensure!(ratio >= 250.0, "the target is 250 times Oclgrind");
    // At 128, starting the process is a large part of the time, and takes one core.
    ensure!(large >= 1.7, "the target is 1.7 times for a second core");
    // The margin is for noise, and for `time` counting in hundredths of a second.
    ensure!(rows[2].1 < 1.5 * rows[0].1, "time grew faster than the instructions executed");
    Ok(())
}

/// In the default profile, which is what `cargo run` gives people. Returns the binary's path.
fn build() -> Result<String> {
    let arguments = ["build", "--quiet", "--package", "host", "--message-format", "json"];
    let messages =
        run_quietly(Command::new(env!("CARGO")).args(arguments).current_dir(crate::root()))?;
    let executable =
        |line| Some(serde_json::from_str::<Value>(line).ok()?["executable"].as_str()?.to_owned());
    messages.lines().find_map(executable).context("cargo built no binary")
}

/// The median of some runs of the whole process, on the first few cores.
fn measure(command: &[&str], cores: usize, runs: usize) -> Result<Cost> {
    let mut costs = Vec::new();
    for _ in 0..runs {
        let start = Instant::now();
        let printed = run_quietly(
            Command::new("taskset")
                .args(["--cpu-list", &format!("0-{}", cores - 1), "time", "-f", "%U %S %M"])
                .args(command)
                .current_dir(crate::root().join("tests/peers")),
        )?;
        let seconds = start.elapsed().as_secs_f64();
        let figures = printed.lines().last().unwrap_or_default().split(' ').map(str::parse);
        let [user, system, peak_kib] = figures.collect::<Result<Vec<f64>, _>>()?[..] else {
            bail!("time gave no figures");
        };
        costs.push(Cost { seconds, cpu_seconds: user + system, peak_mib: peak_kib / 1024.0 });
    }
    costs.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
    Ok(costs.swap_remove(runs / 2))
}

fn instructions(command: &[&str]) -> Result<f64> {
    let printed =
        run_quietly(Command::new(command[0]).args(&command[1..]).args(["--counters", "--json"]))?;
    serde_json::from_str::<Value>(&printed)?["counters"]["warp_instructions"]
        .as_f64()
        .context("warplab gave no counters")
}
