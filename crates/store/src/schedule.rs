//! Which conversations need advancing. Sleeping ones are in neither index, so they cost nothing.

use wakeful_journal::{ConversationId, Time};

use crate::{Result, Store};

impl Store {
    /// Those to advance when the server starts, each with its attempts so far.
    pub async fn unfinished(&self) -> Result<Vec<(ConversationId, u64)>> {
        self.read(|sql| async move {
            let select = "SELECT id, attempts FROM conversations WHERE unfinished = 1 ORDER BY id";
            sql.all(select, &[], |row| Ok((row.next()?, row.next()?))).await
        })
        .await
    }

    /// Those whose time has come, and the next time that one's will.
    pub async fn due(&self, now: Time) -> Result<(Vec<ConversationId>, Option<Time>)> {
        self.read(move |sql| async move {
            let due = "SELECT id FROM conversations WHERE wake_at <= $1 ORDER BY wake_at";
            let next = "SELECT MIN(wake_at) FROM conversations WHERE wake_at > $1";
            Ok((sql.all(due, &[&now], |row| row.next()).await?, sql.value(next, &[&now]).await?))
        })
        .await
    }

    /// Records that the server is stopping on purpose, so that no conversation is blamed for it.
    pub async fn forgive_attempts(&self) -> Result<()> {
        self.write(|sql| async move {
            sql.run("UPDATE conversations SET attempts = 0 WHERE unfinished = 1", &[]).await
        })
        .await
    }
}
