//! The web app, built by `build.rs` and embedded in the program.
