//! Each kernel on its example, and on random shapes against sums made here.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};
use warplab::ndarray::Array2;

use crate::support::{Folder, on_gpu, passes};

fn launch(json: &Value) -> Value {
    json!([json["launches"][0]["grid"], json["launches"][0]["block"]])
}

/// The names and types of the kernels of one operation.
pub fn kernels(operation: &str) -> Vec<(String, String)> {
    let list = passes("list");
    let kernels = list["kernels"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|kernel| kernel["operation"] == operation);
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let with_types = |kernel: &Value| -> Vec<_> {
        kernel["types"]
            .as_array()
            .unwrap()
            .iter()
            .map(|ty| (text(&kernel["name"]), text(ty)))
            .collect()
    };
    kernels.flat_map(with_types).collect()
}

#[test]
fn the_adds_sum_squares_in_their_own_launch_shapes() {
    for (kernel, blocks, threads) in
        [("add-serial", 1, 1), ("add-block-stride", 1, 4), ("add-grid-stride", 2, 4)]
    {
        let json = passes(kernel);
        assert_eq!(json["result"], json!([0, 2, 6, 12, 20, 30, 42, 56, 72, 90]));
        assert_eq!(launch(&json), json!([[blocks, 1, 1], [threads, 1, 1]]));
        assert!(Folder::new().text(kernel).contains("\n3 + 9 = 12\n"));
    }
}

#[test]
fn the_grid_stride_add_prints_from_every_thread() {
    let json = passes("add-grid-stride");
    let lines: Vec<&str> = json["printed"].as_str().unwrap().lines().collect();
    assert_eq!(lines.len(), 8);
    assert!(lines.contains(&"block 1, thread 3: grid size 2, block size 4, stride 8"));
}

#[test]
fn one_thread_per_element_adds_a_million() {
    let json = passes("add-per-thread");
    assert_eq!((&json["shape"], &json["type"]), (&json!([1_000_000]), &json!("f32")));
    assert_eq!(launch(&json), json!([[3907, 1, 1], [256, 1, 1]]));
}

#[test]
fn the_products_give_the_examples_results() {
    let nine = json!([[30, 36, 42], [66, 81, 96], [102, 126, 150]]);
    let sixteen = json!([
        [90, 100, 110, 120],
        [202, 228, 254, 280],
        [314, 356, 398, 440],
        [426, 484, 542, 600]
    ]);
    for (kernel, result, shape) in [
        ("naive", &nine, json!([[1, 1, 1], [3, 3, 1]])),
        ("atomic", &nine, json!([[1, 1, 1], [3, 3, 3]])),
        ("tiled", &sixteen, json!([[2, 2, 1], [2, 1, 1]])),
    ] {
        let json = passes(kernel);
        assert_eq!((&json["result"], launch(&json)), (result, shape));
        assert_eq!(
            (&json["backend"], &json["kernel"], &json["faults"]),
            (&json!("sim"), &json!(kernel), &json!([]))
        );
    }
    assert_eq!(passes("matmul")["result"], sixteen);
}

#[test]
fn every_example_runs_in_every_type() {
    for (kernel, ty) in [kernels("vector-add"), kernels("matmul")].concat() {
        assert_eq!(passes(&format!("{kernel} --type {ty}"))["type"], ty);
    }
}

#[test]
fn matmul_and_vector_add_say_what_they_chose() {
    for command in ["matmul", "vector-add"] {
        let chosen = passes(command)["chosen"].as_str().unwrap().to_owned();
        assert!(chosen != command && kernels(command).iter().any(|(name, _)| *name == chosen));
        assert!(Folder::new().text(command).contains(&format!("chosen   {chosen}")));
    }
}

#[test]
fn image_doubles_a_picture_that_no_block_divides() {
    let json = passes("image");
    assert_eq!(
        (&json["shape"], launch(&json)),
        (&json!([76, 62]), json!([[5, 4, 1], [16, 16, 1]]))
    );
    assert_eq!(passes("image --a '1 2 3; 4 5 6'")["result"], json!([[2, 4, 6], [8, 10, 12]]));
}

#[test]
fn index_numbers_threads_across_the_grid_not_block_by_block() {
    assert_eq!(launch(&passes("index")), json!([[4, 1, 1], [8, 1, 1]]));
    let json = passes("index --size 5x4x2 --block 2,2,2");
    let thread = json!({"block": [2, 1, 0], "thread": [1, 0, 1], "global": 41, "inside": false});
    assert_eq!((&json["threads"][41], &json["outside"]), (&thread, &json!(8)));
}

#[test]
fn every_kernel_verifies_in_the_simulator() {
    let json = passes("verify --backend sim");
    let verified = json["kernels"].as_array().unwrap();
    assert_eq!(verified.len(), passes("list")["kernels"].as_array().unwrap().len());
    assert!(
        verified
            .iter()
            .all(|kernel| kernel["status"] == "pass" && kernel["cases"].as_u64() >= Some(10))
    );
}

#[test]
#[ignore = "needs a GPU"]
fn every_kernel_verifies_on_the_gpu() {
    assert_eq!(on_gpu("verify", "pass")["backend"], "gpu");
}

/// Values small enough that even bf16 holds every sum.
fn matrix(rows: usize, cols: usize) -> impl Strategy<Value = Array2<i32>> {
    prop::collection::vec(-3..=3, rows * cols)
        .prop_map(move |values| Array2::from_shape_vec((rows, cols), values).unwrap())
}

fn nested(matrix: &Array2<i32>) -> Value {
    matrix.rows().into_iter().map(|row| row.to_vec()).collect()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 8, rng_seed: RngSeed::Fixed(0), failure_persistence: None, max_shrink_iters: 16, ..ProptestConfig::default() })]

    #[test]
    fn every_product_equals_the_reference(
        (a, b) in (1..40_usize, 1..28_usize, 1..40_usize).prop_flat_map(|(m, k, n)| (matrix(m, k), matrix(k, n))),
        tile in 1..=64,
    ) {
        for (kernel, ty) in kernels("matmul") {
            let tile = if kernel == "tiled" { format!("--tile {tile}") } else { String::new() };
            let json = passes(&format!("{kernel} --type {ty} {tile} --a {} --b {}", nested(&a), nested(&b)));
            prop_assert_eq!(&json["result"], &nested(&a.dot(&b)), "{}", kernel);
        }
    }

    #[test]
    fn every_add_equals_the_reference((a, b) in (1..1500_usize).prop_flat_map(|n| (matrix(1, n), matrix(1, n)))) {
        for (kernel, ty) in kernels("vector-add") {
            let json = passes(&format!("{kernel} --type {ty} --a {} --b {}", nested(&a), nested(&b)));
            prop_assert_eq!(&json["result"], &nested(&(&a + &b))[0], "{}", kernel);
        }
    }

    #[test]
    fn image_equals_the_reference(a in (1..40_usize, 1..40_usize).prop_flat_map(|(h, w)| matrix(h, w))) {
        prop_assert_eq!(&passes(&format!("image --a {}", nested(&a)))["result"], &nested(&(a * 2)));
    }

    #[test]
    fn index_counts_every_thread_once([x, y, z] in [1..9_usize, 1..9, 1..5], [w, h, d] in [1..6_usize, 1..6, 1..4]) {
        let json = passes(&format!("index --grid {w},{h},{d} --block {x},{y},{z}"));
        let globals: Value = json["threads"].as_array().unwrap().iter().map(|thread| thread["global"].clone()).collect();
        prop_assert_eq!(globals, (0..x * y * z * w * h * d).collect::<Value>());
    }
}
