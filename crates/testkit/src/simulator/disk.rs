//! SQLite in memory. The server reaches it through delays and faults, and the audit directly.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use futures_util::FutureExt;
use wakeful_journal::{
    Author, BotId, ConversationId, Entry, MemoryId, Preferences, QuietHours, Tier, Time, UserId,
};
use wakeful_store::{
    Answer, Bot, Conversation, Database, Error, Helper, Job, Result, SqliteConnection, Store,
    StoredMessage, StoredRoutine, StoredRun,
};
use wakeful_turn::MAIN_MODEL;

use super::acts::memory;
use super::plan::Plan;
use super::world::World;

/// The longest that a job takes on its way in, and again on its way out, in milliseconds.
const LAG: u64 = 16;
/// In the profile, until the owner erases it.
pub const SECRET: &str = "The door code is 4711";

pub struct Disk {
    pub user: UserId,
    direct: Direct,
    store: Store,
}

impl Disk {
    pub fn new(plan: &Plan) -> Self {
        let connection = SqliteConnection::open(Path::new(":memory:"));
        let direct = Direct(connection.expect("SQLite opens in memory"));
        let store = at_once(Store::open(Arc::new(direct.clone())));
        let user = at_once(store.first_user(plan.start));
        for conversation in &plan.conversations {
            at_once(store.add_bot(&user, bot(conversation, plan.start)));
        }
        let secret = memory("secret", Tier::Profile, SECRET.to_owned(), Author::Owner);
        at_once(store.add_memory(&user, None, plan.start, secret));
        let (from, to, timezone) = ("18:00".into(), "09:00".into(), "UTC".into());
        let quiet_hours = Some(QuietHours { enabled: plan.has_quiet_hours, from, to, timezone });
        at_once(store.change_preferences(&user, Preferences { quiet_hours, ..<_>::default() }));
        Self { user, direct, store }
    }

    /// Returns the conversations that must be woken.
    pub fn erase_secret(&self, now: Time) -> BTreeSet<ConversationId> {
        at_once(self.store.erase_memory(&self.user, &MemoryId::mint("secret"), false, now))
    }

    pub fn helper(&self, id: &ConversationId) -> Option<Helper> {
        self.store.helper(&self.user, id).now_or_never()?.ok()
    }

    /// Each with its runs, oldest first.
    pub fn routines(&self, id: &ConversationId) -> Vec<(StoredRoutine, Vec<StoredRun>)> {
        let routines = at_once(self.store.routines(&self.user, Some(&bot_of(id)), None, u64::MAX));
        let with_runs = |stored: StoredRoutine| {
            let runs = at_once(self.store.runs(&self.user, &stored.routine.id));
            (stored, runs.into_iter().rev().collect())
        };
        routines.into_iter().map(with_runs).collect()
    }

    pub fn journal(&self, conversation: &ConversationId, from: u64) -> Vec<Entry> {
        at_once(self.store.journal(conversation, from))
    }

    pub fn messages(&self, conversation: &ConversationId) -> Vec<StoredMessage> {
        at_once(self.store.messages(&self.user, conversation, 0, u64::MAX))
    }

    pub fn conversation(&self, conversation: &ConversationId) -> Conversation {
        at_once(self.store.conversation(&self.user, conversation))
    }

    /// The conversations that a restart or a timer would advance.
    pub fn has_work_left(&self) -> bool {
        let (_, next) = at_once(self.store.due(Default::default()));
        next.is_some() || !at_once(self.store.unfinished()).is_empty()
    }
}

pub fn bot(conversation: &ConversationId, created_at: Time) -> Bot {
    Bot {
        id: bot_of(conversation),
        conversation: conversation.clone(),
        name: bot_of(conversation).to_string(),
        instructions: "Be brief.".to_owned(),
        model: MAIN_MODEL.to_owned(),
        avatar: String::new(),
        archived: false,
        created_at,
    }
}

pub fn bot_of(conversation: &ConversationId) -> BotId {
    BotId::mint(conversation)
}

pub fn at_once<T>(work: impl Future<Output = Result<T>>) -> T {
    work.now_or_never().expect("direct jobs never wait").expect("direct jobs have no faults")
}

#[derive(Clone)]
struct Direct(SqliteConnection);

#[async_trait]
impl Database for Direct {
    async fn read(&self, job: Job) -> Result<Answer> {
        self.0.read(job)
    }

    async fn write(&self, job: Job) -> Result<Answer> {
        self.0.write(vec![job])?.remove(0)
    }
}

#[async_trait]
impl Database for World {
    async fn read(&self, job: Job) -> Result<Answer> {
        self.take_time(LAG).await;
        self.contact().await;
        if self.fault(|rates| rates.disk / 4.0, "disk: read failed") {
            return Err(Error::Database("the connection dropped".to_owned()));
        }
        let answer = self.disk.direct.read(job).await;
        self.take_time(LAG).await;
        answer
    }

    async fn write(&self, job: Job) -> Result<Answer> {
        self.take_time(LAG).await;
        self.boundary("before a commit").await;
        if self.fault(|rates| rates.disk, "disk: full") {
            return Err(Error::DiskFull);
        }
        let answer = self.disk.direct.write(job).await;
        self.boundary("after a commit").await;
        let stalls = self.fault(|rates| rates.disk / 4.0, "disk: stalled");
        self.take_time(if stalls { 30_000 } else { LAG }).await;
        if self.fault(|rates| rates.disk / 2.0, "disk: answer lost") {
            return Err(Error::Database("the connection dropped".to_owned()));
        }
        answer
    }
}
