//! The daemon inside the computer, and its protocol.
