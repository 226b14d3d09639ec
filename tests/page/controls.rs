//! Every part of a run can be reached, by mouse, touch and keys.

use super::browser::*;
use super::{browse, rerun};

fn first_cell(page: &Browser, array: &str) -> u32 {
    let index = "Number(document.querySelector(`[data-name=${arguments[0]}] .cell`).dataset.index)";
    page.evaluate(index, array).as_u64().unwrap() as u32
}

#[test]
#[ignore = "needs Chromium"]
fn in_a_browser_a_block_is_chosen_and_a_thread_followed() {
    let (folder, page) = browse("tiled");
    page.choose("block", "(1, 1)");
    page.says("#status", "Block (1, 1), phase 1 of 9");
    page.click("#threads button:last-child");
    assert_eq!([page.text("[data-name=a] .read"), page.text("[data-name=b] .read")], ["13", "4"]);
    page.says("#inspector", "read 13 from a[12]");

    rerun(&folder, &page, "add-grid-stride --size 1000 --grid 1 --block 256");
    page.choose("thread", "200");
    page.click("#next");
    page.says("#inspector", "[200]");
    page.press(&[RIGHT; 3]);
    page.says("#inspector", "[456]");
}

#[test]
#[ignore = "needs Chromium"]
fn in_a_browser_a_click_pins_a_cell_and_leaves_the_keys_working() {
    let (_folder, page) = browse("tiled");
    page.click("[data-name=TILE] [data-index='3']");
    page.point_at("[data-name=a] [data-index='0']");
    page.press(&[RIGHT, RIGHT, LEFT]);
    page.says("#inspector h3", "TILE[3] = 10");
    page.press(&[ESCAPE]);
    page.click("#back");
    page.press(&[" "]);
    assert_eq!(page.text("#play"), "Pause");
}

#[test]
#[ignore = "needs Chromium"]
fn in_a_browser_an_array_pans_and_zooms_and_the_address_keeps_it_all() {
    let (_folder, page) = browse("tiled --size 40");
    let window = "[data-name=a] .window";
    page.click(window);
    page.press(&["o"]);
    let middle = first_cell(&page, "a");
    page.trace("mouse", window, &[&[[40, 40], [-40, -40]]]);
    let dragged = first_cell(&page, "a");
    page.trace("touch", window, &[&[[-40, -40], [0, 0], [40, 40]]]);
    assert!(dragged > middle + 40 && first_cell(&page, "a") == middle);
    let count = || page.cells("a").split(' ').count();
    let before = count();
    page.trace("touch", window, &[&[[-20, 0], [-40, 0]], &[[20, 0], [40, 0]]]);
    let pinched = count();
    page.press(&["-"]);
    assert!(pinched < before && count() > pinched);
    page.press(&[DOWN; 40]);
    page.says("#inspector h3", "row 39");
    assert!(page.shows("[data-name=a] .ring"));

    page.choose("thread", "3");
    page.press(&[ESCAPE, "s", RIGHT, "t", "e"]);
    page.trace("mouse", window, &[&[[40, 40], [-40, -40]]]);
    page.click(window);
    let look = || {
        let theme = page.evaluate("getComputedStyle(document.body).color", "");
        (page.text("#counter, #status, #inspector, .array"), theme)
    };
    let before = look();
    page.reload();
    assert_eq!(look(), before);

    page.load("#step=5&view=warps");
    page.says("#counter", "Step 5 of");
    assert!(page.shows(".lane"));
    page.load(
        "#step=-1e9&by=<b>&cell=9,x&thread=4096&window0=a,,1e99&as3=constructor,0&enlarged=99",
    );
    page.says("#counter", "Step 1 of");
}

#[test]
#[ignore = "needs Chromium"]
fn in_a_browser_all_parts_are_in_sight_and_legible_on_a_phone_and_a_projector() {
    let (_folder, page) = browse("tiled --size 8");
    for ([width, height], least_type) in [([390, 720], 12.0), ([1920, 1080], 18.0)] {
        page.resize(width, height);
        page.load("");
        page.press(&[END]);
        for part in
            ["#next", "#status", "[data-name=c] [data-index='63']", ".line.active", "#inspector h3"]
        {
            assert!(page.shows(part), "{part} at {width}");
        }
        let size = "parseFloat(getComputedStyle(document.querySelector('.window .cell')).fontSize)";
        assert!(page.evaluate(size, "").as_f64().unwrap() >= least_type);
        assert_eq!(page.evaluate("document.documentElement.scrollWidth", ""), width);
    }
}

#[test]
#[ignore = "needs Chromium"]
fn in_a_browser_no_cell_is_cut_and_no_control_is_covered() {
    let (_folder, page) = browse("tiled --size 100 --values whole");
    let window = "[data-name=c] .window";
    let are_whole = "(box => [...document.querySelectorAll(`${arguments[0]} .cell`)].map(it => it.getBoundingClientRect())
        .map(it => it.left > box.left - 1 && it.right < box.right + 1 && it.top > box.top - 1 && it.bottom < box.bottom + 1)
        .reduce((a, b) => a && b))(document.querySelector(arguments[0]).getBoundingClientRect())";
    page.press(&[END]);
    page.choose("array", "c");
    for button in ["#values", "#enlarge", "#zoom-in"] {
        page.click(button);
        assert_eq!(page.evaluate(are_whole, window), true, "{button}");
    }
    let before = first_cell(&page, "c");
    page.trace("mouse", window, &[&[[0, 0], [50, 40], [117, 93]]]);
    assert_ne!(first_cell(&page, "c"), before);
    assert_eq!(page.evaluate(are_whole, window), true);

    page.click("#by-access");
    for width in [1200, 1280, 1440, 1920] {
        page.resize(width, 800);
        assert!(!page.overlap("#counter", "#settings"), "{width}");
        assert_eq!(page.evaluate("document.documentElement.scrollWidth", ""), width);
    }
}

#[test]
#[ignore = "needs Chromium"]
fn in_a_browser_a_thread_is_followed_only_where_it_exists() {
    let (folder, page) = browse("transpose-tiled");
    page.choose("thread", "0");
    page.press(&["v", "w"]);
    page.says("#totals", "1 wasteful access.");
    assert_eq!(page.text("#status"), "No access by this thread is wasteful.");

    let run = rerun(&folder, &page, "pipelined --size 8x600x8");
    assert_eq!([0, 1].map(|launch| &run["launches"][launch]["block"][1]), [1, 8]);
    page.press(&[END]);
    page.choose("thread", "(0, 6)");
    page.says("#status", "thread (0, 6) ");
    page.load("#thread=192");
    page.says("#status", "reads a");
    assert_eq!(page.text("#thread :checked"), "all");
    assert!(!page.text("#status").contains("thread"));
}
