//! The command line: its arguments, and all printing.

pub fn main() -> std::process::ExitCode {
    std::process::ExitCode::FAILURE
}
