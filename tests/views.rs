//! `--trace`, `--counters`, `show` and the drawing of `index`.

use serde_json::{Value, json};

use crate::support::{Folder, TEACHING_PTX, passes};

fn trace(json: &Value) -> &[Value] {
    json["trace"].as_array().unwrap()
}

fn running_sums(json: &Value, i: u32, j: u32) -> Value {
    trace(json)
        .iter()
        .filter(|row| row["i"] == i && row["j"] == j)
        .map(|row| row["sum"].clone())
        .collect()
}

#[test]
fn the_trace_of_tiled_follows_each_running_sum() {
    let json = passes("tiled --trace");
    assert_eq!(trace(&json).len(), 64);
    assert_eq!(running_sums(&json, 0, 0), json!([1, 11, 38, 90]));
    assert_eq!(running_sums(&json, 1, 1), json!([10, 46, 116, 228]));
    assert_eq!(running_sums(&json, 2, 1), json!([18, 78, 188, 356]));
    let tiles: Value = trace(&json).iter().step_by(16).map(|row| row["block"].clone()).collect();
    assert_eq!(tiles, json!([[0, 0, 0], [1, 0, 0], [0, 1, 0], [1, 1, 0]]));
    let steps: Value = trace(&json)[..16].iter().step_by(4).map(|row| row["r"].clone()).collect();
    assert_eq!(steps, json!([0, 1, 2, 3]));
}

#[test]
fn every_product_has_one_row_and_padding_has_none() {
    for kernel in ["naive", "atomic", "tiled --tile 2"] {
        let json = passes(&format!("{kernel} --trace --a '1 0; 3 4; 5 6' --b '1 2 3; 4 5 6'"));
        assert_eq!(trace(&json).len(), 18, "{kernel}");
        assert_eq!(running_sums(&json, 2, 1), json!([10, 40]), "{kernel}");
    }
}

#[test]
fn a_long_trace_is_cut_and_one_block_can_be_picked() {
    assert!(
        Folder::new()
            .text("tiled --size 16 --trace")
            .contains("of 4,096 rows; pick one block with --only-block")
    );
    let json = passes("tiled --trace --only-block 1,1");
    assert!(
        trace(&json).len() == 16 && trace(&json).iter().all(|row| row["block"] == json!([1, 1, 0]))
    );
}

#[test]
fn the_trace_of_an_add_has_each_elements_thread_and_pass() {
    let json = passes("add-grid-stride --trace");
    let row = trace(&json).iter().find(|row| row["i"] == 9).unwrap();
    let seen = json!([row["block"], row["thread"], row["pass"], row["a"], row["b"], row["sum"]]);
    assert_eq!(seen, json!([[0, 0, 0], [1, 0, 0], 1, 9, 81, 90]));
    let json = passes("image --a '1 2; 3 4' --trace");
    assert_eq!(
        json!([trace(&json)[2]["stored"], trace(&json)[2]["from"]]),
        json!(["output[1][0]", ["input[1][0]"]])
    );
}

#[test]
fn the_trace_of_a_broken_kernel_shows_what_it_really_did() {
    let folder = Folder::new();
    // Every sum starts from 1.
    folder.write("mine.ptx", TEACHING_PTX.replace("0f00000000", "0f3F800000"));
    assert_eq!(
        running_sums(&folder.json("naive --ptx mine.ptx --trace", "fail"), 0, 0),
        json!([2, 10, 31])
    );
}

#[test]
fn counters_reach_the_json() {
    let counters = &passes("add-per-thread --size 64 --counters")["counters"];
    assert_eq!(
        json!([counters["global_load_sectors"], counters["global_store_sectors"]]),
        json!([16, 8])
    );
}

#[test]
fn show_puts_each_instruction_under_its_line_with_no_checkout_near() {
    let text = Folder::new().text("show tiled");
    let after =
        text.lines().skip_while(|line| !line.contains("thread::sync_threads()")).nth(1).unwrap();
    assert!(after.contains("bar.sync"), "{text}");
    assert!(text.contains("TILE    16384 bytes") && text.contains("tiled_param_7  u64"), "{text}");
    for kernel in passes("list")["kernels"].as_array().unwrap() {
        let output = Folder::new().run(&format!("show {}", kernel["name"].as_str().unwrap()));
        assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
    }
}

#[test]
fn index_draws_blocks_and_marks_the_threads_outside() {
    let text = Folder::new().text("index --size 3x2 --block 2,2");
    assert!(text.contains("│  0   1  │  2  (3) │ block.y 0\n│  4   5  │  6  (7) │\n"), "{text}");
    assert!(text.contains("global index = y × W + x = 1 × 4 + 3 = 7"), "{text}");
}

#[test]
fn show_starts_with_the_kernel_itself_and_lists_each_entry_once() {
    let text = Folder::new().text("show wgmma");
    let entries: Vec<_> = text.lines().filter(|line| line.starts_with(".entry")).collect();
    assert!(entries[0].starts_with(".entry wgmma_") && entries[0].ends_with("_bf16, for sm_90a"));
    assert_eq!(entries[1..], [".entry copy_rows, for sm_75"]);
}
