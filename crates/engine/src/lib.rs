//! Runs what `turn` decides: commits each step, then starts its effects.
//!
//! [`Engine::accept`] is the way in. A driver calls [`Engine::advance`] for each conversation that
//! has something to do; [`drive`] is the one for a single server.

mod advance;
mod clock;
mod driver;
mod effects;
mod knowledge;
mod preview;
mod signal;
mod tool;

use std::sync::{Arc, PoisonError, RwLock};

use async_trait::async_trait;
use tokio::sync::{broadcast, mpsc};
use wakeful_journal::{Body, ConversationId, Fault, Input, InputKey, UserId};
use wakeful_store::{Accepted, Error, Store};
use wakeful_turn::Setup;
use wakeful_turn::model::{Completion, Fragment, ImageData, ModelInfo, Prompt};

pub use advance::MAX_ATTEMPTS;
pub use clock::{Clock, SystemClock};
pub use driver::drive;
pub use signal::{News, Signal};
pub use tool::{CallContext, Registry, Site, Tool};
pub use wakeful_turn::{Act, Offer, Rank, ToolResult};

#[async_trait]
pub trait Models: Send + Sync {
    /// Makes one attempt. Dropping the future cancels it.
    async fn complete(
        &self,
        name: &str,
        prompt: &Prompt,
        images: &ImageData,
        on_fragment: &mut (dyn for<'a> FnMut(Fragment<'a>) + Send),
    ) -> Result<Completion, Fault>;
}

/// What an engine is made of.
pub struct Parts {
    pub store: Store,
    pub models: Arc<dyn Models>,
    pub tools: Registry,
    pub clock: Arc<dyn Clock>,
}

#[derive(Clone)]
pub struct Engine {
    parts: Arc<Parts>,
    setup: Arc<RwLock<Arc<Setup>>>,
    watches: Arc<effects::Watches>,
    known: Arc<knowledge::Known>,
    wake_ups: mpsc::UnboundedSender<ConversationId>,
    signals: broadcast::Sender<Signal>,
}

/// The conversations that have new inputs, for the driver.
pub struct WakeUps(mpsc::UnboundedReceiver<ConversationId>);

impl Engine {
    /// The setup's `tools` are the registry's.
    pub fn new(parts: Parts, setup: Setup) -> (Self, WakeUps) {
        let (wake_ups, receiver) = mpsc::unbounded_channel();
        let signals = broadcast::Sender::new(signal::BACKLOG);
        (
            Self {
                parts: Arc::new(parts),
                setup: Arc::new(RwLock::new(Arc::new(setup))),
                watches: Arc::default(),
                known: Arc::default(),
                wake_ups,
                signals,
            },
            WakeUps(receiver),
        )
    }

    pub fn setup(&self) -> Arc<Setup> {
        Arc::clone(&self.setup.read().unwrap_or_else(PoisonError::into_inner))
    }

    /// Each conversation hears of them at its next step.
    pub fn set_models(&self, models: Vec<ModelInfo>) {
        let mut setup = self.setup.write().unwrap_or_else(PoisonError::into_inner);
        Arc::make_mut(&mut setup).models = models;
    }

    /// Has the turns that are held look again, after a change of the models or of a cap.
    pub async fn wake_held(&self) -> Result<(), Error> {
        for (conversation, _) in self.parts.store.unfinished().await? {
            self.wake(&conversation);
        }
        Ok(())
    }

    /// Has a conversation look at its inbox and its routines again.
    pub fn wake(&self, conversation: &ConversationId) {
        let _ = self.wake_ups.send(conversation.clone());
    }

    /// Warms the provider's cache if it is cold. However often this is called, that is one input.
    pub async fn typing(&self, user: &UserId, conversation: &ConversationId) -> Result<(), Error> {
        let found = self.parts.store.conversation(user, conversation).await?;
        if !found.working && found.warm_until <= self.parts.clock.now() {
            let key =
                InputKey::new("typing", format!("{} {}", found.warm_until.0, found.message_seq));
            self.accept(user, conversation, key, Body::Typing).await?;
        }
        Ok(())
    }

    /// Puts an input in the inbox. Once this returns `Ok`, it will be handled whatever happens.
    pub async fn accept(
        &self,
        user: &UserId,
        conversation: &ConversationId,
        key: InputKey,
        body: Body,
    ) -> Result<Accepted, Error> {
        let (engine, user, conversation) = (self.clone(), user.clone(), conversation.clone());
        let input = Input { key, at: self.parts.clock.now(), body };
        // In a task of its own, or a client that hangs up after the commit would lose the wake-up.
        let task = tokio::spawn(async move {
            let accepted = engine.parts.store.accept(&user, &conversation, input).await;
            let is_new = accepted.as_ref().is_ok_and(|accepted| !accepted.repeat);
            // A commit whose answer was lost may have happened.
            if is_new || accepted.as_ref().is_err_and(Error::is_passing) {
                engine.wake(&conversation);
            }
            if is_new {
                engine.signal(&user, &conversation, News::Changed);
            }
            accepted
        });
        task.await.map_err(|error| Error::Database(error.to_string()))?
    }
}
