//! The checker on real kernels: the broken ones, `tiled` with a part taken out, and the counters.

use std::collections::BTreeSet;
use std::fs;

use crate::support::{Folder, TEACHING_PTX, checkout, mutated, passes};

/// `UPDATE_REPORTS=1 cargo test checker` rewrites the files in `tests/reports/`.
#[test]
fn each_mistake_gets_its_one_report() {
    let listed = passes("mistakes");
    let mistakes = listed["mistakes"].as_array().unwrap();
    assert_eq!(mistakes.len(), 19);
    for mistake in mistakes {
        let (folder, name) = (Folder::new(), mistake["name"].as_str().unwrap());
        let json = folder.json(&format!("mistakes {name}"), "fail");
        let kinds: Vec<_> =
            json["faults"].as_array().unwrap().iter().map(|fault| &fault["kind"]).collect();
        assert_eq!(kinds, [&mistake["kind"]], "{name}");

        let text = String::from_utf8(folder.run(&format!("mistakes {name}")).stdout).unwrap();
        let report = &text[text.find("error[").unwrap()..text.find("\nsource ").unwrap()];
        let path = checkout().join(format!("tests/reports/{name}.txt"));
        if std::env::var_os("UPDATE_REPORTS").is_some() {
            fs::write(&path, report).unwrap();
        }
        assert_eq!(report, fs::read_to_string(path).unwrap(), "{name}");
    }
}

#[test]
fn every_broken_kernel_is_listed() {
    let listed = passes("mistakes")["mistakes"].to_string().replace('-', "_");
    for file in fs::read_dir(checkout().join("gpu/src/mistakes")).unwrap() {
        let name = file.unwrap().file_name().into_string().unwrap().replace(".rs", "");
        let is_kernel = name != "mod" && !name.starts_with('.');
        assert!(!is_kernel || listed.contains(&format!("\"{name}")), "{name}");
    }
}

#[test]
fn taking_any_barrier_out_of_tiled_is_one_race() {
    let tiled = TEACHING_PTX.split(".entry ").find(|entry| entry.starts_with("tiled(")).unwrap();
    let barriers = tiled.matches("bar.sync").count();
    assert!(barriers >= 2);
    for nth in 0..barriers {
        let folder = Folder::new();
        folder.write("mutant.ptx", mutated("tiled", "bar.sync", nth, "// bar.sync"));
        for shape in ["--size 5x7x6 --tile 2", "--size 64x7x64 --tile 64"] {
            let json = folder.json(&format!("tiled --ptx mutant.ptx {shape}"), "fail");
            let [fault] = &json["faults"].as_array().unwrap()[..] else { panic!("{json}") };
            assert_eq!(
                (fault["kind"].as_str(), fault["array"].as_str()),
                (Some("race"), Some("COLUMN"))
            );
            assert!(fault["location"].as_str().unwrap().starts_with("gpu/src/course/10_tiled.rs:"));
        }
    }
}

#[test]
fn without_line_tables_a_report_shows_the_ptx() {
    let racy = mutated("tiled", "bar.sync", 0, "// bar.sync");
    let bare: Vec<_> = racy.lines().filter(|line| !line.contains(".loc\t")).collect();
    let output = Folder::new().write("bare.ptx", bare.join("\n")).run("tiled --ptx bare.ptx");
    let text = String::from_utf8(output.stdout).unwrap();
    assert!(
        text.contains("--> bare.ptx:") && text.contains("st.shared") && text.contains("ld.shared"),
        "{text}"
    );
}

/// Where the simulator is known to count otherwise than Nsight Compute: the command, the counter,
/// Nsight's figure and the simulator's.
const KNOWN_DIFFERENCES: [(&str, &str, u64, u64); 14] = [
    // Nsight counts the driver's `vprintf` as part of the kernel. The simulator counts only the
    // kernel's own 1,000 elements of a, b and c, 8 to a sector.
    ("add-grid-stride --size 1000", "global_load_sectors", 3690, 2 * 1000 / 8),
    ("add-grid-stride --size 1000", "global_store_sectors", 95917, 1000 / 8),
    // ptxas joins accesses to neighbouring values.
    ("split --size 256", "shared_store_wavefronts", 1024, 2048),
    // The simulator counts `cp.async` as one load and one store, and a GPU may take it in more parts.
    ("double-buffered --size 256", "shared_store_wavefronts", 12288, 8192),
    ("vector-loads --size 256", "shared_store_wavefronts", 20480, 8192),
    ("warp-tiles --size 256", "shared_store_wavefronts", 20480, 8192),
    ("pipelined --size 256", "shared_store_wavefronts", 75776, 51200),
    ("pipelined --size 200x131x77", "shared_store_wavefronts", 58776, 57176),
    ("mma --size 200x131x77", "global_load_sectors", 18421, 17196),
    ("mma --size 200x131x77", "shared_store_wavefronts", 24683, 8684),
    ("fused-split --size 256", "global_load_sectors", 143360, 131072),
    ("fused-split --size 256", "shared_store_wavefronts", 65536, 38912),
    // The cause of these is not known.
    ("pipelined --size 200x131x77", "shared_load_wavefronts", 39626, 39842),
    ("mma --size 200x131x77", "shared_load_wavefronts", 23139, 23154),
];

#[test]
fn counters_equal_those_of_nsight_compute_but_for_the_known_differences() {
    let folder = Folder::new();
    folder.write("banks.ptx", include_str!("peers/banks.ptx"));
    let names = [
        "global_load_sectors",
        "global_store_sectors",
        "shared_load_wavefronts",
        "shared_store_wavefronts",
    ];
    let mut differences = BTreeSet::new();
    for line in include_str!("peers/nsight.txt").lines().filter(|line| !line.starts_with('#')) {
        let (figures, command) = line.split_once(": ").unwrap();
        let figures: Vec<u64> = figures.split(' ').map(|figure| figure.parse().unwrap()).collect();
        assert_eq!(figures.len(), names.len() + 1, "{line}");
        let counters = &folder.json(&format!("{command} --counters"), "pass")["counters"];
        // Ours are the PTX's instructions, and Nsight's those that ptxas made of them.
        let share = counters["warp_instructions"].as_f64().unwrap() / figures[names.len()] as f64;
        assert!((0.47..1.66).contains(&share) || command.starts_with("add-grid-stride"), "{line}");
        for (name, measured) in names.into_iter().zip(figures) {
            let simulated = counters[name].as_u64().unwrap();
            if simulated != measured {
                differences.insert((command, name, measured, simulated));
            }
        }
    }
    assert_eq!(differences, KNOWN_DIFFERENCES.into());
}

#[test]
fn counters_name_the_greatest_waste() {
    let folder = Folder::new();
    // With only one load, starting the block would cost more than the conflicts do.
    let loads = "bar.sync 0;".to_owned() + &"ld.volatile.shared.u32 v0, [at];".repeat(16);
    folder.write("banks.ptx", include_str!("peers/banks.ptx").replace("bar.sync 0;", &loads));
    for (command, words) in [
        ("naive --size 64 --block 1,32", "neighbouring threads"),
        ("naive --size 64", "into shared memory"),
        ("naive --size 400", "into shared memory"),
        ("atomic --size 16", "atomics"),
        ("tiled", "lanes are idle"),
        ("tiled --size 64 --tile 32", "in registers"),
        ("add-per-thread --size 1024", "none to speak of"),
        (
            "run --ptx banks.ptx --grid 1 --block 32 out=o.npy:u32:32 u32=4 u32=0 u32=31 u32=128",
            "one bank",
        ),
    ] {
        let waste =
            folder.json(&format!("{command} --counters"), "pass")["greatest_waste"].to_string();
        assert!(waste.contains(words), "{command}: {waste}");
    }
}

#[test]
fn counters_count_the_work() {
    let counters = |command: &str| passes(&format!("{command} --counters"))["counters"].clone();
    let (atomic, tiled) =
        (counters("atomic --size 3x5x7"), counters("tiled --size 64x5x64 --tile 64"));
    assert_eq!([&atomic["multiply_adds"], &atomic["atomics"], &atomic["barriers"]], [105, 105, 0]);
    assert_eq!(
        [&tiled["multiply_adds"], &tiled["barriers"], &tiled["idle_lanes"]],
        [64 * 5 * 64, 2 * 5 * 2, 0]
    );
}

#[test]
#[ignore = "needs the GPU toolchain"]
fn a_students_kernel_may_print_allocate_and_name_its_shared_arrays() {
    let folder = Folder::new();
    folder.text("new . --plain");
    folder.write(
        "src/lib.rs",
        r#"#![no_std]
        #![feature(register_attr)]
        #![register_attr(nvvm_internal)]
        extern crate alloc;
        use cuda_std::{kernel, println, shared_array, thread};

        #[kernel]
        pub unsafe fn hello(sums: *mut u32) {
            let t = thread::thread_idx_x();
            let list: alloc::vec::Vec<u32> = (0..=t).collect();
            println!("thread {:>2} has {:?}", t, Some(&list));
            let staged = shared_array![u32; 2];
            *staged.add(t as usize) = list.iter().sum();
            thread::sync_threads();
            *sums.add(t as usize) = *staged.add(1);
        }"#,
    );
    folder.build_ptx("hello.ptx", &[]);

    let run = |threads: u32| {
        format!("run --ptx hello.ptx --grid 1 --block {threads} out=sums.npy:u32:{threads}")
    };
    let json = folder.json(&run(2), "pass");
    let mut lines: Vec<_> = json["printed"].as_str().unwrap().lines().collect();
    lines.sort_unstable();
    assert_eq!(lines, ["thread  0 has Some([0])", "thread  1 has Some([0, 1])"]);
    let fault = &folder.json(&run(3), "fail")["faults"][0];
    assert_eq!([&fault["kind"], &fault["array"]], ["out-of-bounds", "staged"]);
    assert!(fault["location"].as_str().unwrap().ends_with("src/lib.rs:13"), "{fault}");
}
