-- A summary of each turn, kept by the steps that write its events.
CREATE TABLE turns (
    conversation_id TEXT NOT NULL REFERENCES conversations ON DELETE CASCADE,
    user_id         TEXT NOT NULL,
    -- The event that started it, and the latest message at the time.
    seq             BIGINT NOT NULL,
    after_seq       BIGINT NOT NULL,
    started_at      BIGINT NOT NULL,
    active_at       BIGINT NOT NULL,
    -- JSON, and null until it has ended.
    exit            TEXT NOT NULL DEFAULT 'null',
    steps           BIGINT NOT NULL DEFAULT 0,
    calls           BIGINT NOT NULL DEFAULT 0,
    cost            BIGINT NOT NULL DEFAULT 0,
    tool            TEXT,
    summary         TEXT,
    PRIMARY KEY (conversation_id, seq)
);
CREATE INDEX turns_by_message ON turns (conversation_id, after_seq);
CREATE INDEX turns_by_time ON turns (user_id, started_at);

-- When a user's computer was awake.
CREATE TABLE computer_spans (
    user_id  TEXT NOT NULL REFERENCES users ON DELETE CASCADE,
    woke_at  BIGINT NOT NULL,
    slept_at BIGINT
);
CREATE INDEX computer_spans_by_time ON computer_spans (user_id, slept_at);

-- Codes and cookies are kept only as hashes.
CREATE TABLE sign_in_codes (
    hash       BYTEA PRIMARY KEY,
    user_id    TEXT NOT NULL REFERENCES users ON DELETE CASCADE,
    expires_at BIGINT NOT NULL
);

CREATE TABLE devices (
    id           TEXT PRIMARY KEY,
    user_id      TEXT NOT NULL REFERENCES users ON DELETE CASCADE,
    hash         BYTEA NOT NULL UNIQUE,
    name         TEXT NOT NULL,
    created_at   BIGINT NOT NULL,
    last_seen_at BIGINT NOT NULL,
    -- Its Web Push subscription, as JSON.
    push         TEXT
);

-- Encrypted with a key that is not in the database.
CREATE TABLE secrets (
    user_id TEXT NOT NULL REFERENCES users ON DELETE CASCADE,
    name    TEXT NOT NULL,
    sealed  BYTEA NOT NULL,
    PRIMARY KEY (user_id, name)
);
