//! The page that `--html` writes. The tests in a browser drive `chromedriver`, found on PATH.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

use crate::support::{Folder, TEACHING_PTX, racy_tiled};

const MARKUP: &str = "</script><img src=x onerror=\"document.title='injected'\"><!--";

// WebDriver's codes for keys.
const TAB: &str = "\u{e004}";
const END: &str = "\u{e010}";
const HOME: &str = "\u{e011}";
const RIGHT: &str = "\u{e014}";
const DOWN: &str = "\u{e015}";

/// A page of the user's kernel, whose source is all markup.
fn page_with_markup() -> Folder {
    let folder = Folder::new();
    folder.write("mine.ptx", TEACHING_PTX).write("tiled.rs", format!("{MARKUP}\n").repeat(99));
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

struct Browser {
    driver: Child,
    session: String,
}

impl Browser {
    fn open(folder: &Folder) -> Self {
        let driver = Command::new("chromedriver").arg("--port=0").stdout(Stdio::piped()).spawn();
        let mut browser =
            Self { driver: driver.expect("chromedriver on PATH"), session: String::new() };
        let mut lines = BufReader::new(browser.driver.stdout.as_mut().unwrap()).lines();
        let started = lines
            .find_map(|line| Some(line.ok()?.split_once("successfully on port ")?.1.to_owned()));
        browser.session =
            format!("http://127.0.0.1:{}/session", started.unwrap().trim_end_matches('.'));

        let mut args = vec![
            "--headless",
            "--disable-gpu",
            "--disable-background-networking",
            "--window-size=1400,900",
        ];
        // Chromium's sandbox refuses to start as root.
        let is_root = cfg!(unix) && folder.shell("id -u").stdout == b"0\n";
        args.extend(is_root.then_some("--no-sandbox"));
        let options = json!({"goog:chromeOptions": {"args": args}, "goog:loggingPrefs": {"browser": "SEVERE"}});
        let created = browser.post("", json!({"capabilities": {"alwaysMatch": options}}));
        browser.session += &format!("/{}", created["sessionId"].as_str().unwrap());
        browser
            .post("/url", json!({"url": format!("file://{}", folder.path("run.html").display())}));
        browser
    }

    fn post(&self, path: &str, body: Value) -> Value {
        let response = minreq::post(format!("{}{path}", self.session))
            .with_body(body.to_string())
            .send()
            .unwrap();
        let mut reply: Value = serde_json::from_slice(response.as_bytes()).unwrap();
        assert_eq!(response.status_code, 200, "{reply}");
        reply["value"].take()
    }

    fn evaluate(&self, expression: &str, argument: &str) -> Value {
        assert_eq!(self.post("/se/log", json!({"type": "browser"})), json!([]));
        self.post(
            "/execute/sync",
            json!({"script": format!("return {expression}"), "args": [argument]}),
        )
    }

    /// The text of each element that matches, with a space between them.
    fn text(&self, selector: &str) -> String {
        let texts = "[...document.querySelectorAll(arguments[0])].map(found => found.textContent).join(' ')";
        self.evaluate(texts, selector).as_str().unwrap().trim().to_owned()
    }

    fn cells(&self, array: &str) -> String {
        self.text(&format!("[data-name={array}] .cell"))
    }

    fn press(&self, keys: &[&str]) {
        let strokes = keys
            .iter()
            .flat_map(|key| ["keyDown", "keyUp"].map(|kind| json!({"type": kind, "value": key})));
        let strokes: Vec<Value> = strokes.collect();
        self.post(
            "/actions",
            json!({"actions": [{"type": "key", "id": "keys", "actions": strokes}]}),
        );
    }

    fn point_at(&self, selector: &str) {
        let origin = self.evaluate("document.querySelector(arguments[0])", selector);
        let moves = [json!({"type": "pointerMove", "origin": origin, "x": 0, "y": 0})];
        self.post(
            "/actions",
            json!({"actions": [{"type": "pointer", "id": "mouse", "actions": moves}]}),
        );
    }

    fn wait_until_paused(&self) {
        let script = "const poll = () => (document.getElementById('play').textContent === 'Play' ? arguments[0]() : setTimeout(poll, 50)); poll();";
        self.post("/execute/async", json!({"script": script, "args": []}));
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        let _ = minreq::delete(&self.session).send();
        let _ = self.driver.kill();
        let _ = self.driver.wait();
    }
}

fn browse(arguments: &str) -> (Folder, Browser) {
    let folder = Folder::new();
    folder.write("racy.ptx", racy_tiled()).write("sound.ptx", TEACHING_PTX);
    folder.run(&format!("{arguments} --html run.html"));
    let browser = Browser::open(&folder);
    (folder, browser)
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
        history.contains("Thread 0 of block (0, 0) read 6")
            && history.contains("Thread 1 of block (0, 0) wrote 6"),
        "{history}"
    );

    page.press(&[END]);
    assert_eq!(page.cells("c"), "90 100 110 120 202 228 254 280 314 356 398 440 426 484 542 600");
    page.press(&[HOME, "v"]);
    assert!(page.text(".request").contains("1 sectorWarp 0 read a (global)"));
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
    assert_eq!(page.text("#inspector h3"), "b[1][1] = 5");
}

#[test]
#[ignore = "needs Chromium"]
fn in_a_browser_playing_stops_on_the_cell_of_a_fault() {
    let (_folder, page) = browse("tiled --ptx racy.ptx");
    page.press(&["s", HOME]);
    assert_eq!(page.text(".report.here"), "");
    page.press(&[" "]);
    page.wait_until_paused();
    assert!(page.text(".report.here").starts_with("race"));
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
fn in_a_browser_a_large_run_says_that_it_is_cut() {
    let (_folder, page) = browse("tiled --size 64 --tile 8");
    assert!(page.text("#cut").contains("of its 64 blocks"));
}

#[test]
#[ignore = "needs Chromium"]
fn in_a_browser_source_stays_text() {
    let folder = page_with_markup();
    let page = Browser::open(&folder);
    assert!(page.text(".line.active").contains(MARKUP));
    assert_eq!(page.evaluate("document.title", ""), "tiled · warplab");
}
