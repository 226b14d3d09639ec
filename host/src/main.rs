fn main() -> std::process::ExitCode {
    warplab::command_line()
}
