ALTER TABLE messages DROP COLUMN folded;

-- Counts the changes to a conversation's index. It is built outside transactions, and what was
-- built from an older version is thrown away.
CREATE TABLE search_versions (
    conversation_id TEXT PRIMARY KEY REFERENCES conversations ON DELETE CASCADE,
    user_id         TEXT NOT NULL,
    version         BIGINT NOT NULL
);

-- The index of some messages in a row. Any segment may be deleted: it is then built again.
CREATE TABLE search_segments (
    conversation_id TEXT NOT NULL REFERENCES conversations ON DELETE CASCADE,
    user_id         TEXT NOT NULL,
    first_seq       BIGINT NOT NULL,
    last_seq        BIGINT NOT NULL,
    earliest        BIGINT NOT NULL,
    latest          BIGINT NOT NULL,
    bytes           BIGINT NOT NULL,
    -- For each message, two bytes and eight.
    outlines        BYTEA NOT NULL,
    times           BYTEA NOT NULL,
    PRIMARY KEY (conversation_id, first_seq)
);

-- Terms are bytes, which both databases put in the same order.
CREATE TABLE search_pages (
    conversation_id TEXT NOT NULL,
    user_id         TEXT NOT NULL,
    first_seq       BIGINT NOT NULL,
    first_term      BYTEA NOT NULL,
    body            BYTEA NOT NULL,
    PRIMARY KEY (conversation_id, first_seq, first_term),
    FOREIGN KEY (conversation_id, first_seq) REFERENCES search_segments ON DELETE CASCADE
);
