//! Keeps the index up with the messages, a segment at a time. A segment is worked out in a read, so
//! the writer only has to save it.

use std::ops::Range;

use wakeful_journal::{ConversationId, UserId};

use super::segments::{Layout, Piece};
use crate::sql::Sql;
use crate::{Result, Step, Store};

/// The index is looked at once in this many events, so that other steps cost no query.
const EVENTS_BETWEEN: u64 = 512;
/// The newest messages stay out of the index until they are this many, or this long together.
const TAIL_MESSAGES: u64 = 128;
const TAIL_BYTES: u64 = 256_000;
/// How many segments are merged at once, and how large the result may be.
const MERGE_SEGMENTS: usize = 8;
const MERGE_BYTES: u64 = 2_000_000;

/// For a transaction that has overwritten messages' texts. It deletes the conversation's index, and
/// voids any segment that is being made from the old texts. The next search builds it again.
pub(crate) async fn reindex(sql: &Sql, user: &UserId, conversation: &ConversationId) -> Result<()> {
    next_version(sql, conversation).await?;
    let delete = "DELETE FROM search_segments WHERE conversation_id = $1 AND user_id = $2";
    sql.run(delete, &[conversation, user]).await
}

/// It also locks the index until the transaction ends. None if the conversation is gone.
async fn next_version(sql: &Sql, conversation: &ConversationId) -> Result<Option<u64>> {
    let count = "INSERT INTO search_versions (conversation_id, user_id, version)
                 SELECT id, user_id, 1 FROM conversations WHERE id = $1
                 ON CONFLICT (conversation_id) DO UPDATE SET version = search_versions.version + 1
                 RETURNING version";
    sql.value(count, &[conversation]).await
}

impl Store {
    /// Nothing waits for it or depends on it: what it leaves undone, a search does.
    pub(crate) fn index_if_due(&self, conversation: &ConversationId, step: &Step) {
        if step.after % EVENTS_BETWEEN + step.events.len() as u64 >= EVENTS_BETWEEN {
            let (store, conversation) = (self.clone(), conversation.clone());
            tokio::spawn(async move { store.index(&conversation).await });
        }
    }

    pub(crate) async fn index(&self, conversation: &ConversationId) -> Result<()> {
        loop {
            let _turn = self.indexing.lock().await;
            let Some(built) = self.next_piece(conversation).await? else { return Ok(()) };
            if !self.save_piece(built).await? {
                return Ok(());
            }
        }
    }

    pub(crate) async fn next_piece(&self, conversation: &ConversationId) -> Result<Option<Built>> {
        let id = conversation.clone();
        self.read(move |sql| async move {
            let Some(layout) = Layout::read(&sql, &id).await? else { return Ok(None) };
            let piece = match (layout.worth_merging(), layout.worth_building()) {
                (Some(seqs), _) => Piece::merge(&sql, &id, &seqs).await?,
                (None, Some(gap)) => Piece::build(&sql, &id, &gap).await?,
                (None, None) => return Ok(None),
            };
            Ok(Some(Built(layout, piece)))
        })
        .await
    }

    /// Returns false if the index has changed since: another server is at it, or a text was erased.
    pub(crate) async fn save_piece(&self, Built(layout, piece): Built) -> Result<bool> {
        self.write(move |sql| async move {
            let is_current =
                next_version(&sql, &layout.conversation).await? == Some(layout.version + 1);
            if is_current {
                piece.save(&sql, &layout.user, &layout.conversation).await?;
            }
            Ok(is_current)
        })
        .await
    }
}

/// A segment to save, and what it was made from.
pub(crate) struct Built(Layout, Piece);

impl Layout {
    /// Whether a search would have to read much more than a usual tail.
    pub(super) fn is_behind(&self) -> bool {
        self.worth_building().is_some()
    }

    fn worth_building(&self) -> Option<Range<u64>> {
        self.gaps().into_iter().find(|gap| {
            gap.end < self.end
                || gap.end - gap.start >= TAIL_MESSAGES
                || self.tail_bytes >= TAIL_BYTES
        })
    }

    /// Segments in a row that fill a merge, none of them much larger than the others together. So a
    /// message is written only a few times, however long the conversation gets.
    fn worth_merging(&self) -> Option<Range<u64>> {
        (0..self.segments.len()).find_map(|start| {
            let first = self.segments[start].seqs.start;
            let (mut end, mut bytes, mut largest) = (first, 0, 0);
            for (taken, next) in self.segments[start..].iter().enumerate() {
                if next.seqs.start != end {
                    return None;
                }
                let fits = bytes + next.bytes <= MERGE_BYTES;
                if fits {
                    (end, bytes, largest) =
                        (next.seqs.end, bytes + next.bytes, largest.max(next.bytes));
                }
                if !fits || taken + 1 == MERGE_SEGMENTS {
                    return (largest * 3 < bytes * 2).then_some(first..end);
                }
            }
            None
        })
    }
}
