//! The `bootdata` command.

fn main() -> std::process::ExitCode {
    bootdata::command_line()
}
