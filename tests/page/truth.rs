//! Every value, count and notice on the page is true.

use super::browser::*;
use super::{browse, rerun};

#[test]
#[ignore = "needs Chromium"]
fn in_a_browser_each_mistake_opens_at_its_fault() {
    let (folder, page) = browse("tiled");
    for mistake in folder.json("mistakes", "pass")["mistakes"].as_array().unwrap() {
        let run = rerun(&folder, &page, &format!("mistakes {}", mistake["name"]));
        let fault = &run["faults"][0];
        for [width, height] in [[1280, 800], [390, 720]] {
            page.resize(width, height);
            page.load("");
            page.says(".report.here", fault["message"].as_str().unwrap());
            let line = fault["location"].as_str().unwrap().rsplit(':').next().unwrap();
            page.says(".line.fault .number", line);
            if !["barrier", "trap", "timeout"].contains(&mistake["kind"].as_str().unwrap()) {
                assert!(page.shows(".cell.fault"), "{mistake}");
                let heading = page.text("#inspector h3");
                page.says(".report.here", heading.split(' ').next().unwrap());
            }
        }
    }
}

#[test]
#[ignore = "needs Chromium"]
fn in_a_browser_a_fault_shows_what_each_thread_did() {
    let (folder, page) = browse("mistakes plain-add");
    for (thread, value) in [("0", 1), ("(0, 0, 1)", 8), ("(0, 0, 2)", 21)] {
        page.says("#inspector", &format!("Thread {thread} of block 0 wrote {value} at"));
    }
    rerun(&folder, &page, "mistakes never-zeroed");
    page.says("#inspector", "Thread 0 of block 0 atomically changed it from uninitialised to NaN");
    rerun(&folder, &page, "mistakes barrier-in-branch");
    page.says(".stops", "Waiting at line 20: threads 0 to 19.");
    page.says(".stops", "Waiting at line 23: threads 20 to 31.");
    for flags in ["", "--only-block 2"] {
        rerun(&folder, &page, &format!("mistakes failed-bounds-check {flags}"));
        page.says("#status", "Block 2:");
    }
    rerun(&folder, &page, "mistakes failed-bounds-check --only-block 0");
    page.says(".report", "run again with --only-block 2.");

    let marked = "[...document.querySelectorAll('.cell.fault')].map(it => `${it.closest('.array').querySelector('h3').textContent}: ${it.dataset.index}`).join('; ')";
    rerun(&folder, &page, "mistakes grid-rounded-down");
    page.says("#status", "The run has ended");
    assert_eq!(page.evaluate(marked, ""), "c 10 f32: 8; c 10 f32: 9");
    folder.write("a.txt", "1 2 3");
    let add = "run --ptx sound.ptx --entry add_per_thread_f32 --block 2";
    rerun(&folder, &page, &format!("{add} --grid 1 in=a.txt len in=1,2,3 len out=a.npy:f32:3"));
    assert_eq!(page.evaluate(marked, ""), "a 3 f32, output: 2");
}

#[test]
#[ignore = "needs Chromium"]
fn in_a_browser_a_value_is_exact_or_marked_as_rounded() {
    let wide = "'101 202 303 404; 505 606 707 808; 1 2 3 4; 5 6 7 8'";
    let (folder, page) = browse(&format!("tiled --a {wide} --b {wide}"));
    page.press(&[END]);
    assert!(page.cells("c").starts_with("114534 "));
    rerun(&folder, &page, "vector-add --a '2000000001 -7' --b '1 0'");
    page.press(&[END]);
    assert_eq!(page.cells("c"), "2000000002 -7");
    rerun(&folder, &page, "vector-add --a '0.1 1.2345678 -3e-20 inf' --b '0 0 0 0'");
    assert_eq!(page.cells("a"), "0.1 ≈1.235 -3e-20 inf");
    page.click("[data-name=a] [data-index='1']");
    page.says("#inspector h3", "a[1] = 1.2345678");

    folder.write(
        "k.ptx",
        ".version 8.4 .target sm_75 .address_size 64 .entry k(.param .u64 c) { ret; }",
    );
    rerun(&folder, &page, "run --ptx k.ptx --grid 1 --block 1 in=18446744073709551615:u64");
    page.click(".window .cell");
    page.says("#inspector h3", "= 18446744073709551615");
}

#[test]
#[ignore = "needs Chromium"]
fn in_a_browser_what_is_left_out_is_said() {
    let (folder, page) = browse("tiled --size 20x50x20 --only-block 1,1");
    page.says("#cut", "1 of the 4 blocks that ran, as --only-block 1,1 asked");
    page.says("#status", "Block (1, 1), phase 1 of 101");
    page.choose("block", "1, left out");
    page.says("#status", "run again with --only-block 1.");
    // The blocks before it have written their part of C.
    page.load("#cell=2,0");
    page.says("#inspector", "c[0] = ");
    page.says("#inspector", "leaves part of the run out");

    let run = rerun(&folder, &page, "tiled --size 32x3000x16");
    page.says("#cut", "1 of the 2 blocks that ran");
    page.says("#cut", "Part of block 0 is left out");
    let gap =
        page.evaluate("stepsBy.barrier.findIndex(({ ending }) => ending?.kind === 'gap') + 1", "");
    page.load(&format!("#step={gap}"));
    page.says("#status", "of 6,001: the recording breaks off here");
    page.load("#cell=2,511");
    page.press(&[END]);
    let shown = page.text("#inspector h3");
    let shown: f32 = shown.split(' ').nth(2).unwrap().parse().unwrap();
    assert_eq!(shown, run["result"][31][15].as_f64().unwrap() as f32);

    rerun(&folder, &page, "mistakes zero-stride");
    assert_eq!([page.cells("c"), page.text(".unknown[data-index]")], ["2 4 6 8", ""]);
    rerun(&folder, &page, "mistakes zero-stride --budget 20000");
    assert_eq!(page.text("#cut"), "A fault ended the launch before 1 of the 2 blocks had started.");
    page.load("#cell=2,0");
    let accesses = page.text("#inspector p").split(' ').next().unwrap().replace(',', "");
    let left = page.text("#inspector > button").replace(',', "");
    assert_eq!(left, format!("Show more: {} left", accesses.parse::<u32>().unwrap() - 100));
}

#[test]
#[ignore = "needs Chromium"]
fn in_a_browser_a_fault_long_after_the_room_has_run_out_is_shown() {
    let (folder, page) = browse("tiled");
    folder.text("vector-add --size 600000 --out a.npy");
    rerun(
        &folder,
        &page,
        "run --ptx sound.ptx --entry add_per_thread_f32 --grid 2344 --block 256 in=a.npy len in=a.npy len out=c.npy:f32:599999",
    );
    page.says("#cut", "of the 2,344 blocks that ran");
    page.says("#status", "Block 2343:");
    assert_eq!(page.text(".cell.fault"), "c[599999]");
}

/// Each tile has to hold A and B where their rows and columns say, however it is laid out.
#[test]
#[ignore = "needs Chromium"]
fn in_a_browser_tiles_have_their_names_types_and_shapes() {
    let (folder, page) = browse("tiled");
    let fills = "some((step) => ['a', 'b'].every((name) => {
        const [matrix, tile] = [name, `${name}_tile`].map((name) => arrays.find((it) => it.name === name));
        const isTransposed = tile.declared.note.includes('transposed');
        const same = (row, column) => matrix.valueAfter(row * matrix.columns + column, step)
            === tile.valueAfter(isTransposed ? column * tile.columns + row : row * tile.columns + column, step);
        const mapsBack = (index) => tile.indexOf(tile.byteOf(index)) === index;
        return [...Array(64).keys()].every((n) => same(n >> 3, n % 8) && mapsBack(Math.floor((n * tile.length) / 64) + (n % 8)));
    }))";
    for (kernel, tile) in [
        ("shared-tiles", "32 × 128 f32"),
        ("registers", "128 × 16 f32"),
        ("double-buffered", "128 × 16 f32"),
        ("safe-wgmma", "× 64 bf16, swizzled"),
        ("pipelined", "f32, transposed"),
        ("mma", "× 64 bf16"),
        ("wgmma", "× 64 bf16, swizzled"),
        ("fused-split", "× 36 f32, padded"),
    ] {
        rerun(&folder, &page, &format!("{kernel} --size 32"));
        page.says("[data-name=a_tile] h3", tile);
        // By its next barrier, `wgmma` has put C where B's tile was.
        let by = if kernel.ends_with("wgmma") { "access" } else { "barrier" };
        assert_eq!(page.evaluate(&format!("stepsBy.{by}.{fills}"), ""), true, "{kernel}");
    }
}

#[test]
#[ignore = "needs Chromium"]
fn in_a_browser_the_totals_are_those_of_the_counters() {
    let (folder, page) = browse("tiled");
    for command in ["wgmma", "mma --size 33", "registers --size 20", "naive --size 40 --block 1,32"]
    {
        let counters = &rerun(&folder, &page, &format!("{command} --counters"))["counters"];
        let sum =
            |names: &[&str]| names.iter().map(|name| counters[name].as_u64().unwrap()).sum::<u64>();
        page.press(&["v"]);
        let totals = page.text("#totals");
        let numbers = totals.split(' ').filter_map(|word| word.replace(',', "").parse().ok());
        let expected = [
            sum(&["global_load_sectors", "global_store_sectors"]),
            sum(&["fewest_global_load_sectors", "fewest_global_store_sectors"]),
            sum(&["shared_load_wavefronts", "shared_store_wavefronts"]),
            sum(&["bank_conflicts"]),
        ];
        assert_eq!(numbers.skip(1).collect::<Vec<u64>>(), expected, "{command}: {totals}");
    }
    page.press(&["w"]);
    page.says(".cost.wasteful", "32 sectors, where 4 could do");
}

/// The page works memory out from the writes, and the recording has each read's values too.
#[test]
#[ignore = "needs Chromium"]
fn in_a_browser_every_read_finds_what_the_step_before_it_showed() {
    let (folder, page) = browse("tiled");
    let agreements = "stepsBy.access.flatMap((step) => accessesIn(step, null).flatMap(({ pattern, origin, values }) => {
        if (pattern.action !== 'read' || pattern.means === 'mbarrier') return [];
        const contents = contentsAfter(pattern.region, { ...step, to: step.from });
        return pattern.touches.every(([, offset, slot]) => contents.at(origin + offset) === bytesOf(values)[slotStart(pattern, slot)]);
    }))";
    for command in [
        "tiled --size 20x3x20 --only-block 1,1",
        "mistakes early-return",
        "mma --size 9x70x5",
        "split --size 130x8x8",
    ] {
        rerun(&folder, &page, command);
        assert_eq!(
            page.evaluate(&format!("[...new Set({agreements})]"), ""),
            serde_json::json!([true]),
            "{command}"
        );
    }
}

#[test]
#[ignore = "needs Chromium"]
fn in_a_browser_the_roofline_and_the_lines_shares_are_those_of_the_estimate() {
    let (folder, page) = browse("tiled");
    // The second is only sampled, so its page opens on the time.
    for (command, keys, place) in
        [("naive --size 64", &["r"][..], "line 28"), ("naive --size 2560", &[], "08_naive.rs:28")]
    {
        let estimate = &rerun(&folder, &page, &format!("{command} --estimate"))["estimate"];
        page.press(keys);
        page.says("#estimate", estimate["note"].as_str().unwrap());
        let share = format!("{:.0}%", 100.0 * estimate["lines"][0]["share"].as_f64().unwrap());
        page.says("#line-shares", &format!("{share}{place}"));
        page.says("#source .line:nth-child(28) .share", &share);
        let is_under_roof = "document.querySelector('#roofline circle').getBoundingClientRect().bottom \
            > document.querySelector('#roofline .roof').getBoundingClientRect().top";
        assert_eq!(page.evaluate(is_under_roof, ""), true);
        page.says("#roofline .label", "TFLOP/s DRAM, ");
        page.says("#on-roofline", "Its slope is DRAM's bandwidth");
    }
    rerun(&folder, &page, "tiled --ptx racy.ptx");
    assert!(!page.shows("#show-time"));
}
