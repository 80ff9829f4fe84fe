-- A skill is its versions. None is ever rewritten: a removal and an undo each add one.
CREATE TABLE skill_versions (
    user_id     TEXT NOT NULL REFERENCES users ON DELETE CASCADE,
    name        TEXT NOT NULL,
    version     BIGINT NOT NULL,
    latest      BIGINT NOT NULL,
    -- The user's revision that made it. It is never used again, even if the skill is erased.
    revision    BIGINT NOT NULL,
    at          BIGINT NOT NULL,
    -- Null if the owner made it.
    bot_id      TEXT,
    note        TEXT NOT NULL,
    -- The version that it brought back, and the one that undoing it would.
    restores    BIGINT,
    undo_to     BIGINT,
    removed     BIGINT NOT NULL,
    manual      BIGINT NOT NULL,
    description TEXT NOT NULL,
    -- JSON: each file's path, size, mode and hash.
    files       TEXT NOT NULL,
    PRIMARY KEY (user_id, name, version)
);
CREATE INDEX skills_by_change ON skill_versions (user_id, latest, removed, revision);

-- Shared by the versions of a skill.
CREATE TABLE skill_contents (
    user_id TEXT NOT NULL REFERENCES users ON DELETE CASCADE,
    name    TEXT NOT NULL,
    hash    TEXT NOT NULL,
    bytes   BYTEA NOT NULL,
    PRIMARY KEY (user_id, name, hash)
);
