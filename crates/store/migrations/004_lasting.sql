-- Raised by each change of the user's memories or skills.
ALTER TABLE users ADD COLUMN revision BIGINT NOT NULL DEFAULT 0;
-- The revision of the latest erasure.
ALTER TABLE users ADD COLUMN erased_revision BIGINT NOT NULL DEFAULT 0;
ALTER TABLE users ADD COLUMN timezone TEXT;
ALTER TABLE users ADD COLUMN digest_at TEXT;

-- Set for a helper.
ALTER TABLE conversations ADD COLUMN parent_id TEXT;
-- How many of its helpers are running.
ALTER TABLE conversations ADD COLUMN helpers BIGINT NOT NULL DEFAULT 0;
-- JSON.
ALTER TABLE conversations ADD COLUMN todo TEXT NOT NULL DEFAULT '[]';
-- When the first of its routines is next due.
ALTER TABLE conversations ADD COLUMN routine_at BIGINT;
-- When the provider's cache of its prompt expires.
ALTER TABLE conversations ADD COLUMN warm_until BIGINT NOT NULL DEFAULT 0;
-- The latest message that was urgent.
ALTER TABLE conversations ADD COLUMN urgent_seq BIGINT NOT NULL DEFAULT 0;
ALTER TABLE messages ADD COLUMN urgent BIGINT NOT NULL DEFAULT 0;
ALTER TABLE turns ADD COLUMN misses BIGINT NOT NULL DEFAULT 0;

CREATE TABLE memories (
    id              TEXT PRIMARY KEY,
    user_id         TEXT NOT NULL REFERENCES users ON DELETE CASCADE,
    -- Whose it is. A fact of the profile is every bot's, and has none.
    bot_id          TEXT REFERENCES bots ON DELETE CASCADE,
    tier            TEXT NOT NULL,
    text            TEXT NOT NULL,
    importance      BIGINT NOT NULL,
    at              BIGINT NOT NULL,
    -- When its score falls to 1, which orders a tier as the score does.
    fades_at        BIGINT NOT NULL,
    -- Its source: who wrote it, where, and after which of the owner's messages.
    author          TEXT NOT NULL,
    conversation_id TEXT,
    message_seq     BIGINT,
    -- The memory that took its place, or its own id if the bot was asked to forget it.
    replaced_by     TEXT
);
CREATE INDEX memories_by_user ON memories (user_id, tier, at);
CREATE INDEX memories_by_score ON memories (bot_id, tier, fades_at);

CREATE TABLE helpers (
    conversation_id TEXT PRIMARY KEY REFERENCES conversations ON DELETE CASCADE,
    user_id         TEXT NOT NULL,
    parent_id       TEXT NOT NULL,
    root_id         TEXT NOT NULL,
    number          BIGINT NOT NULL,
    kind            TEXT NOT NULL,
    title           TEXT NOT NULL,
    task            TEXT NOT NULL,
    routine_id      TEXT,
    started_at      BIGINT NOT NULL,
    ended_at        BIGINT,
    -- JSON, and null until it has reported.
    ending          TEXT NOT NULL DEFAULT 'null',
    result          TEXT
);
CREATE INDEX helpers_by_root ON helpers (root_id, started_at);
CREATE INDEX helpers_by_parent ON helpers (parent_id, number);

CREATE TABLE routines (
    id              TEXT PRIMARY KEY,
    user_id         TEXT NOT NULL,
    conversation_id TEXT NOT NULL REFERENCES conversations ON DELETE CASCADE,
    name            TEXT NOT NULL,
    prompt          TEXT NOT NULL,
    -- JSON.
    schedule        TEXT NOT NULL,
    timezone        TEXT NOT NULL,
    check_command   TEXT,
    in_helper       BIGINT NOT NULL,
    paused          BIGINT NOT NULL,
    created_at      BIGINT NOT NULL,
    -- Null if it is paused, or has no more runs.
    next_run_at     BIGINT,
    -- The number of its latest run, and of the one that has not ended.
    runs            BIGINT NOT NULL DEFAULT 0,
    running         BIGINT,
    -- Failed runs in a row, and whether the owner has heard of them.
    failures        BIGINT NOT NULL DEFAULT 0,
    told            BIGINT NOT NULL DEFAULT 0,
    -- A hash of the check's output at the last run that dealt with it.
    fingerprint     TEXT
);
CREATE INDEX routines_by_time ON routines (conversation_id, next_run_at);
CREATE INDEX routines_by_user ON routines (user_id, created_at);

CREATE TABLE routine_runs (
    routine_id TEXT NOT NULL REFERENCES routines ON DELETE CASCADE,
    user_id    TEXT NOT NULL,
    number     BIGINT NOT NULL,
    due_at     BIGINT NOT NULL,
    started_at BIGINT NOT NULL,
    ended_at   BIGINT,
    -- 'running', 'skipped', or how it ended.
    state      TEXT NOT NULL,
    detail     TEXT NOT NULL DEFAULT '',
    helper_id  TEXT,
    PRIMARY KEY (routine_id, number)
);
