-- The file of the same name for SQLite explains the tables.

CREATE TABLE hosted_checkpoints (
    thread_id     UUID  NOT NULL REFERENCES threads ON DELETE CASCADE,
    namespace     TEXT  NOT NULL,
    checkpoint_id TEXT  COLLATE "C" NOT NULL,
    parent_id     TEXT,
    run_id        UUID  NOT NULL,
    metadata      TEXT  NOT NULL,
    channels      TEXT  NOT NULL,
    body          BYTEA NOT NULL,
    PRIMARY KEY (thread_id, namespace, checkpoint_id)
);

CREATE TABLE hosted_values (
    thread_id UUID   NOT NULL REFERENCES threads ON DELETE CASCADE,
    namespace TEXT   NOT NULL,
    channel   TEXT   NOT NULL,
    version   TEXT   NOT NULL,
    shape     TEXT   NOT NULL,
    base      TEXT,
    kept      BIGINT NOT NULL,
    parts     BYTEA  NOT NULL,
    PRIMARY KEY (thread_id, namespace, channel, version)
);

CREATE TABLE hosted_writes (
    thread_id     UUID   NOT NULL REFERENCES threads ON DELETE CASCADE,
    namespace     TEXT   NOT NULL,
    checkpoint_id TEXT   COLLATE "C" NOT NULL,
    task_id       TEXT   NOT NULL,
    position      BIGINT NOT NULL,
    run_id        UUID   NOT NULL,
    written_at    BIGINT NOT NULL,
    task_path     TEXT   NOT NULL,
    channel       TEXT   NOT NULL,
    body          BYTEA  NOT NULL,
    PRIMARY KEY (thread_id, namespace, checkpoint_id, task_id, position, run_id)
);

CREATE TABLE hosted_heads (
    thread_id UUID NOT NULL PRIMARY KEY REFERENCES threads ON DELETE CASCADE,
    edited_at BIGINT,
    pruned_at BIGINT,
    state     TEXT NOT NULL
);

ALTER TABLE runs ADD COLUMN requester TEXT;
ALTER TABLE crons ADD COLUMN requester TEXT;
