//! Files that numpy and pandas really write and read. `PYTHON` names the interpreter that has them.

use crate::support::Folder;

const PRELUDE: &str = r#"
import subprocess, numpy as np, pandas as pd

def product(a):
    np.save("b.npy", np.eye(40, dtype=np.float32))
    subprocess.run(["warplab", "naive", "--a", a, "--b", "b.npy", "--out", "c.npy"], check=True)
    return np.load("c.npy")

def check(name, expected):
    got = product(name)
    assert got.dtype == np.float32 and np.array_equal(got, expected.astype(np.float32)), open(name, "rb").read(200)

a = np.random.default_rng(0).integers(0, 100, (3, 40))
"#;

fn python(script: &str) {
    let folder = Folder::new();
    folder.write("script.py", format!("{PRELUDE}{script}"));
    let python = std::env::var_os("PYTHON").unwrap_or("python3".into());
    let output = folder.command(python).arg("script.py").output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

#[test]
#[ignore = "needs numpy and pandas"]
fn every_real_dtype_in_every_layout() {
    python(
        r#"
for code in "?bBhHiIlLefdg":
    for order, layout, version in [("<", "C", (1, 0)), (">", "F", (2, 0)), ("<", "F", (3, 0))]:
        typed = a.astype(np.dtype(code).newbyteorder(order), order=layout)
        with open("a.npy", "wb") as file:
            np.lib.format.write_array(file, typed, version)
        check("a.npy", typed)
"#,
    );
}

#[test]
#[ignore = "needs numpy and pandas"]
fn text_as_they_save_and_print_it() {
    python(
        r#"
def printed(text):
    return lambda name: open(name, "w").write(text)

for values in [a, a / 4 - 3]:
    frame, named = pd.DataFrame(values), pd.DataFrame(values).add_prefix("x")
    for save in [
        lambda name: np.savetxt(name, values),
        lambda name: np.savetxt(name, values, delimiter=",", header="a title", footer="the end"),
        printed(str(values)), printed(repr(values.astype(np.float32))), printed(str(values.tolist())),
        frame.to_csv, named.to_csv, printed(frame.to_string()), printed(named.to_string()),
        lambda name: named.to_csv(name, index=False, quoting=1),
        lambda name: frame.to_csv(name, sep=";", decimal=","),
        lambda name: frame.to_csv(name, sep=" "),
        lambda name: named.to_csv(name, sep="\t", encoding="utf-16", lineterminator="\r\n"),
    ]:
        save("a.txt")
        check("a.txt", values)

subprocess.run("warplab naive --size 5x6x7 --out c.npy && warplab naive --size 5x6x7 --out c.csv", shell=True, check=True)
assert np.array_equal(np.loadtxt("c.csv", delimiter=",", dtype=np.float32), np.load("c.npy"))
"#,
    );
}
