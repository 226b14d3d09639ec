//! Kernels that stand in for none of ours, or have their own launch shape, in commands and in the library.

mod library;
mod products;
mod run;
mod verdicts;
mod warnings;

use serde_json::Value;

use crate::support::{Folder, binary, checked_json};

const KERNELS: &str = include_str!("kernels.ptx");

/// A folder with `kernels.ptx`, and the backend that its commands run on.
struct Rig {
    folder: Folder,
    backend: &'static str,
}

impl Rig {
    fn on(backend: &'static str) -> Self {
        let folder = Folder::new();
        folder.write("kernels.ptx", KERNELS);
        Self { folder, backend }
    }

    #[track_caller]
    fn json(&self, arguments: &str, status: &str) -> Value {
        let arguments = format!("{arguments} --backend {} --json", self.backend);
        let mut command = assert_cmd::Command::new(binary());
        command.current_dir(self.folder.path("")).args(shlex::split(&arguments).unwrap());
        checked_json(&command.output().unwrap(), status)
    }

    /// One block of a kernel, from its name on.
    #[track_caller]
    fn run(&self, threads: u32, arguments: &str, status: &str) -> Value {
        self.json(&one_block(threads, arguments), status)
    }
}

fn one_block(threads: u32, arguments: &str) -> String {
    format!("run --ptx kernels.ptx --grid 1 --block {threads} --entry {arguments}")
}

/// Makes two tests of each function that takes a backend.
macro_rules! on_both_backends {
    ($($name:ident),*) => {$(
        mod $name {
            #[test]
            fn simulated() {
                super::$name("sim");
            }

            #[test]
            #[ignore = "needs a GPU"]
            fn on_the_gpu() {
                super::$name("gpu");
            }
        }
    )*};
}
use on_both_backends;
