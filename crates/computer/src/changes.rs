//! Tells the rest of the server when a computer wakes and when it falls asleep.

use std::sync::{Mutex, PoisonError};

use tokio::sync::broadcast::Sender;

use crate::State;

/// One computer's changes, which alternate however late the end of a boot is noticed.
pub struct Changes {
    user: String,
    listeners: Sender<(String, State)>,
    /// The generation that was last said to be awake.
    awake: Mutex<Option<String>>,
}

impl Changes {
    pub fn new(user: &str, listeners: Sender<(String, State)>) -> Self {
        Self { user: user.to_owned(), listeners, awake: Mutex::default() }
    }

    pub fn woke(&self, generation: &str) {
        let mut awake = self.awake.lock().unwrap_or_else(PoisonError::into_inner);
        if awake.replace(generation.to_owned()).is_some() {
            self.tell(State::Asleep);
        }
        self.tell(State::Awake);
    }

    pub fn ended(&self, generation: &str) {
        let mut awake = self.awake.lock().unwrap_or_else(PoisonError::into_inner);
        if awake.take_if(|awake| awake == generation).is_some() {
            self.tell(State::Asleep);
        }
    }

    fn tell(&self, state: State) {
        _ = self.listeners.send((self.user.clone(), state));
    }
}
