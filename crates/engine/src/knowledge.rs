//! The memories and skills of the bots that were lately awake, so that a step need not read them.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use wakeful_journal::{BotId, Knowledge};
use wakeful_store::{Error, Fence};

use crate::Engine;

const BOTS_KEPT: usize = 64;

pub(crate) type Known = Mutex<BTreeMap<BotId, Arc<Knowledge>>>;

impl Engine {
    /// As of `revision`, or later.
    pub(crate) async fn knowledge(
        &self,
        fence: &Fence,
        revision: u64,
    ) -> Result<Arc<Knowledge>, Error> {
        let known = || self.known.lock().unwrap_or_else(PoisonError::into_inner);
        if revision == 0 {
            return Ok(Arc::default());
        }
        if let Some(kept) = known().get(&fence.bot).filter(|kept| kept.revision >= revision) {
            return Ok(Arc::clone(kept));
        }
        let read =
            Arc::new(self.persist(|| self.parts.store.knowledge(&fence.user, &fence.bot)).await?);
        let mut known = known();
        if known.len() >= BOTS_KEPT {
            known.clear();
        }
        known.insert(fence.bot.clone(), Arc::clone(&read));
        Ok(read)
    }
}
