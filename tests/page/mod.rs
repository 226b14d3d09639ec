//! The page that `--html` writes.

pub mod browser;
mod controls;
mod truth;
mod verdicts;

use serde_json::Value;

use crate::support::{Folder, TEACHING_PTX, racy_tiled};
use browser::*;

const MARKUP: &str = "</script><img src=x onerror=\"document.title='injected'\"><!--";

/// A page of the user's kernel, whose source is all markup.
fn page_with_markup() -> Folder {
    let folder = Folder::new();
    folder.write("mine.ptx", TEACHING_PTX).write("10_tiled.rs", format!("{MARKUP}\n").repeat(99));
    folder.text("tiled --ptx mine.ptx --html run.html");
    folder
}

#[test]
fn the_page_is_one_file_in_which_source_cannot_end_the_script() {
    let page = page_with_markup().read("run.html");
    assert!(
        page.contains("onerror")
            && !page.contains("<img")
            && !page.contains("http:")
            && !page.contains("https:")
    );
    assert_eq!(page.matches("</script>").count(), 2);
}

fn browse(arguments: &str) -> (Folder, Browser) {
    let folder = Folder::new();
    folder.write("racy.ptx", racy_tiled()).write("sound.ptx", TEACHING_PTX);
    folder.run(&format!("{arguments} --html run.html"));
    let browser = Browser::open(&folder);
    (folder, browser)
}

/// Starting a browser takes longer than most tests, so one serves several runs.
fn rerun(folder: &Folder, page: &Browser, arguments: &str) -> Value {
    let output = folder.run(&format!("{arguments} --html run.html --json"));
    page.load("");
    serde_json::from_slice(&output.stdout).unwrap()
}

#[test]
#[ignore = "needs Chromium"]
fn in_a_browser_the_keys_step_through_tiled() {
    let (_folder, page) = browse("tiled");
    assert_eq!(
        [page.cells("COLUMN"), page.cells("ROW"), page.cells("TILE"), page.cells("c")],
        ["1 5", "1 2", "0 0 0 0", ""]
    );
    assert!(page.text(".line.barrier").contains("sync_threads"));
    page.press(&[RIGHT; 3]);
    assert_eq!([page.cells("COLUMN"), page.cells("TILE")], ["2 6", "11 14 35 46"]);
    assert!(page.text(".line.active").contains("*column.add(i) * *row.add(t)"));

    page.point_at("[data-name=COLUMN] [data-index='1']");
    let history = page.text("#inspector");
    assert!(
        history.contains("Thread 0 of block 0 read 6")
            && history.contains("Thread 1 of block 0 wrote 6"),
        "{history}"
    );

    page.press(&[END]);
    assert_eq!(page.cells("c"), "90 100 110 120 202 228 254 280 314 356 398 440 426 484 542 600");
    page.press(&[HOME, "v"]);
    assert!(page.text(".request").contains("1 sectorWarp 0 reads a (global)"));
}

#[test]
#[ignore = "needs Chromium"]
fn in_a_browser_the_keyboard_reaches_cells_and_the_theme() {
    let (_folder, page) = browse("naive");
    let background = || page.evaluate("getComputedStyle(document.body).backgroundColor", "");
    let before = background();
    page.press(&["t"]);
    assert_ne!(background(), before);
    while page.evaluate("document.activeElement.dataset.name ?? ''", "") != "b" {
        page.press(&[TAB]);
    }
    page.press(&[RIGHT, DOWN]);
    assert_eq!(page.text("#inspector h3"), "b[4] = 5 row 1, column 1, sector 0Unpin");
}

#[test]
#[ignore = "needs Chromium"]
fn in_a_browser_playing_stops_on_the_cell_of_a_fault() {
    let (_folder, page) = browse("tiled --ptx racy.ptx");
    page.press(&["s", HOME]);
    assert_eq!(page.text(".report.here"), "");
    page.press(&[" "]);
    page.wait_until_paused();
    assert!(page.text(".report.here p").starts_with("race"));
    assert_eq!(
        page.evaluate("document.querySelector('.cell.fault').closest('.array').dataset.name", ""),
        "COLUMN"
    );

    let (_folder, page) = browse(
        "run --ptx sound.ptx --entry add_per_thread_f32 --grid 1 --block 4 in=1,2,3 len in=1,2,3 len out=c.npy:f32:2",
    );
    assert_eq!(page.text(".cell.fault"), "c[2]");
}

#[test]
#[ignore = "needs Chromium"]
fn in_a_browser_source_stays_text() {
    let folder = page_with_markup();
    let page = Browser::open(&folder);
    assert!(page.text(".line.active").contains(MARKUP));
    assert_eq!(page.evaluate("document.title", ""), "tiled · warplab");
}
