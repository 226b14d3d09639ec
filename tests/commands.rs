//! The command line itself: usage, help, exit codes and limits.

use serde_json::json;

use crate::support::{Folder, checked_json, passes};

#[test]
fn a_usage_error_is_json_too() {
    for arguments in
        ["", "tiled --tile 65", "tiled --size 3xx4", "tiled --wat", "tiled --a 1 --size 3", "run"]
    {
        let json = Folder::new().json(arguments, "invalid");
        assert!(json["message"].as_str().unwrap().len() > 10);
    }
}

#[test]
fn flags_that_do_not_go_together_are_explained() {
    let folder = Folder::new();
    folder.refuses("tiled --a 1", "takes --a and --b");
    folder.refuses("image --a 1 --b 1", "takes --a alone");
    folder.refuses("tiled --block 4", "follows from --tile");
    folder.refuses("add-serial --grid 2", "takes no --grid");
    folder.refuses("naive --type i32", "works on f32");
    folder.refuses("naive --size 3x4", "ROWSxINNERxCOLS");
    folder.refuses("naive --a '1 2' --b '1 2'", "cannot multiply 1x2 by 1x2");
    folder.refuses("vector-add --a '1 2' --b '1 2 3'", "different lengths");
    folder.refuses("tiled --out c.txt --html ./c.txt", "would both be saved");
    folder.refuses("tiled --trace --backend gpu", "simulated run");
    folder.refuses("tiled --trace --only-block 2", "no block 2,0,0");
}

#[test]
fn a_mistyped_kernel_gets_a_suggestion() {
    for arguments in ["tilde", "verify tilde", "show tilde"] {
        let json = Folder::new().json(arguments, "invalid");
        let (_, tip) = json["message"].as_str().unwrap().split_once("similar").unwrap();
        assert!(tip.contains("'tiled'"));
    }
}

#[test]
fn every_command_has_an_example_in_its_help() {
    let folder = Folder::new();
    let help = folder.text("--help");
    let lines = help
        .lines()
        .skip_while(|line| *line != "Commands:")
        .skip(1)
        .take_while(|line| !line.is_empty());
    let commands: Vec<&str> = lines
        .filter_map(|line| line.split_whitespace().next())
        .filter(|name| *name != "help")
        .collect();
    assert_eq!(commands[..3], ["tiled", "learn", "new"]);
    assert!(commands.len() < 20);
    let list = folder.json("list", "pass");
    let kernels = list["kernels"].as_array().unwrap().iter().map(|it| it["name"].as_str().unwrap());
    for command in commands.into_iter().chain(kernels).chain(["tune"]) {
        let help = folder.text(&format!("{command} --help"));
        assert!(
            help.split_once("Example")
                .is_some_and(|(_, rest)| rest.contains(&format!("warplab {command}"))),
            "{command}"
        );
    }
}

#[test]
fn asking_for_a_gpu_never_falls_back() {
    let folder = Folder::new();
    folder.json("tiled --backend gpu", "unsupported");
    folder.json("verify --backend gpu", "unsupported");
    let output = folder.run("tiled --backend gpu");
    assert!(output.stdout.is_empty() && output.stderr.starts_with(b"error: "));
}

#[test]
fn doctor_says_what_to_do_about_a_missing_gpu() {
    let json = passes("doctor");
    assert_eq!((&json["backend"], &json["gpu"]["found"]), (&json!("sim"), &json!(false)));
    let has_backend = cfg!(all(feature = "cuda", target_os = "linux", target_arch = "x86_64"));
    let advice = if has_backend { "nvidia-smi" } else { "x86-64 Linux" };
    assert!(json["gpu"]["advice"].as_str().unwrap().contains(advice), "{json}");
}

#[test]
fn list_describes_each_kernel() {
    let list = passes("list");
    let tiled = list["kernels"]
        .as_array()
        .unwrap()
        .iter()
        .find(|kernel| kernel["name"] == "tiled")
        .unwrap();
    assert_eq!(
        json!([tiled["operation"], tiled["types"], tiled["tensor_cores"]]),
        json!(["matmul", ["f32"], false])
    );
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs the `script` of Linux")]
fn colour_follows_the_terminal_and_no_color() {
    let folder = Folder::new();
    let has_colour = |line: &str| folder.shell(line).stdout.contains(&0x1b);
    let on_terminal = |setting: &str| {
        format!("env -u NO_COLOR TERM=xterm {setting} script -qec 'warplab list' /dev/null")
    };
    assert!(!has_colour("warplab list"));
    assert!(has_colour(&on_terminal("")));
    assert!(!has_colour(&on_terminal("NO_COLOR=1")));
}

#[test]
fn the_seed_decides_the_random_inputs() {
    let result = |seed: u32| passes(&format!("naive --size 3 --seed {seed}"))["result"].clone();
    assert_eq!(result(0), passes("naive --size 3")["result"]);
    assert_ne!(result(0), result(1));
}

/// Runs that have to be refused before they allocate, in a folder with the files that they name.
fn oversized() -> (Folder, [&'static str; 6]) {
    let folder = Folder::new();
    let header = "{'descr': '<f4', 'fortran_order': False, 'shape': (500000, 500000), }";
    folder.write(
        "huge.npy",
        [b"\x93NUMPY\x01\x00\x76\x00", format!("{header:117}\n").as_bytes()].concat(),
    );
    std::fs::File::create(folder.path("huge.csv")).unwrap().set_len(3 << 30).unwrap();
    let runs = [
        "matmul --size 1000000",
        "matmul --size 18446744073709551615x2x0",
        "index --grid 2147483647,65535,65535 --block 1024",
        "matmul --a huge.npy --b huge.npy",
        "matmul --a huge.csv --b huge.csv",
        "tiled --ptx huge.csv",
    ];
    (folder, runs)
}

#[test]
fn sizes_past_a_limit_are_refused() {
    let (folder, runs) = oversized();
    runs.iter().for_each(|arguments| folder.refuses(arguments, "limit"));
    folder.refuses("vector-add --size 3000000000", "memory");
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "only Linux has `ulimit -v`")]
fn sizes_past_a_limit_are_refused_under_a_memory_cap() {
    let (folder, runs) = oversized();
    let past_the_cap = ["vector-add --size 3000000000", "vector-add --size 50000000"];
    for (runs, words) in [(&runs[..], "limit"), (&past_the_cap, "memory")] {
        for arguments in runs {
            let output = folder.shell(&format!("ulimit -v 1048576; warplab {arguments} --json"));
            let json = checked_json(&output, "invalid");
            assert!(json["message"].as_str().unwrap().contains(words), "{arguments}: {json}");
        }
    }
}

#[test]
fn a_job_too_long_for_the_simulator_says_how_long_and_how_to_go_on() {
    let json = Folder::new().json("tiled --size 4096", "unsupported");
    let message = json["message"].as_str().unwrap();
    assert!(message.contains("would take about") && message.contains("--force"));
}

#[test]
fn completions_know_the_kernels() {
    assert!(Folder::new().text("completions bash").contains("add-grid-stride"));
}
