//! Ways to reach the owner outside the app. What to send, and when, is the server's to decide.

pub mod push;
