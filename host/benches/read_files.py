"""Times warplab's readers beside numpy's, on 1,000 x 1,000 values and on ten times as many.

    cargo build --release && python3 host/benches/read_files.py target/release/warplab

Each side gets the values as f32. warplab is given a B that does not match, so it stops once it has
read A, and the time that it takes to start and stop on a 1 x 2 A is subtracted. numpy is timed
inside a fresh interpreter. The sides alternate, and each time is the least of its runs.
"""

import os
import subprocess
import sys
import tempfile
import time

import numpy as np

NPY_RUNS, TEXT_RUNS = 31, 5


def warplab(path):
    """Seconds, and peak memory in MB."""
    command = ["/usr/bin/time", "-f", "%M", sys.argv[1], "naive", "--backend", "sim", "--a", path, "--b", "1"]
    start = time.perf_counter()
    errors = subprocess.run(command, capture_output=True, text=True).stderr
    seconds = time.perf_counter() - start
    assert "cannot multiply" in errors, errors
    return seconds, int(errors.split()[-1]) / 1000


def numpy(expression):
    script = f"import numpy as np, time; t = time.perf_counter(); a = {expression}; print(time.perf_counter() - t)"
    return float(subprocess.check_output([sys.executable, "-c", script]))


FORMS = [
    (".npy of f32", lambda path, a: np.save(path, a), "np.load({!r})"),
    (".npy of f64", lambda path, a: np.save(path, a.astype(np.float64)), "np.load({!r}).astype(np.float32)"),
    ("savetxt's default", np.savetxt, "np.loadtxt({!r}, np.float32)"),
    ("CSV, 6 digits", lambda path, a: np.savetxt(path, a, "%.6g", ","), "np.loadtxt({!r}, np.float32, delimiter=',')"),
]

print(f"numpy {np.__version__}\n")
print("| file | values | size | warplab | numpy | warplab's peak memory |\n| --- | --- | --- | --- | --- | --- |")
with tempfile.TemporaryDirectory() as folder:
    for name, save, load in FORMS:
        for rows in [1000, 10_000]:
            path = os.path.join(folder, "a.npy" if "npy" in name else "a.txt")
            save(path, np.random.default_rng(0).standard_normal((rows, 1000), np.float32))
            repeats = range(NPY_RUNS if "npy" in name else TEXT_RUNS)
            runs = [(*warplab(path), warplab("1 2")[0], numpy(load.format(path))) for _ in repeats]
            ours, memory, start_up, theirs = map(min, zip(*runs))
            print(
                f"| {name} | {rows:,} × 1,000 | {os.path.getsize(path) / 1e6:.0f} MB "
                f"| {(ours - start_up) * 1000:.1f} ms | {theirs * 1000:.1f} ms | {memory:.0f} MB |"
            )
