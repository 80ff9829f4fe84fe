//! The guest alone, for this crate's tests.

fn main() -> std::process::ExitCode {
    wakeful_guest::run()
}
