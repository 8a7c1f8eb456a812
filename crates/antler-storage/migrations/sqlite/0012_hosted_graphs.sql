-- The checkpoints of a project's own graphs. Their bodies are opaque: only the worker that runs the graph reads them.
-- A `run_id` is the run that wrote the row, or a new id for a client's state update.

CREATE TABLE hosted_checkpoints (
    thread_id     BLOB NOT NULL REFERENCES threads ON DELETE CASCADE,
    -- Empty for the graph itself; a subgraph has a namespace of its own.
    namespace     TEXT NOT NULL,
    -- Later ids sort after earlier ones.
    checkpoint_id TEXT NOT NULL,
    parent_id     TEXT,
    run_id        BLOB NOT NULL,
    metadata      TEXT NOT NULL,
    -- JSON: the version of each channel that has a value, or null for one that is replayed from the ancestors' writes.
    channels      TEXT NOT NULL,
    body          BLOB NOT NULL,
    PRIMARY KEY (thread_id, namespace, checkpoint_id)
) STRICT;

-- A value is a list of parts: the first `kept` parts of the version `base`, and then its own.
CREATE TABLE hosted_values (
    thread_id BLOB    NOT NULL REFERENCES threads ON DELETE CASCADE,
    namespace TEXT    NOT NULL,
    channel   TEXT    NOT NULL,
    version   TEXT    NOT NULL,
    -- How the worker makes one value of the parts.
    shape     TEXT    NOT NULL,
    base      TEXT,
    kept      INTEGER NOT NULL,
    -- Each part after its length, in four big-endian bytes.
    parts     BLOB    NOT NULL,
    PRIMARY KEY (thread_id, namespace, channel, version)
) STRICT;

-- What the tasks that follow a checkpoint have written. Two runs' writes to one position are both kept, so that
-- rolling back the later run uncovers the earlier write.
CREATE TABLE hosted_writes (
    thread_id     BLOB    NOT NULL REFERENCES threads ON DELETE CASCADE,
    namespace     TEXT    NOT NULL,
    checkpoint_id TEXT    NOT NULL,
    task_id       TEXT    NOT NULL,
    -- At a negative position, which holds an error or an interrupt, the last write counts. Elsewhere the first does.
    position      INTEGER NOT NULL,
    run_id        BLOB    NOT NULL,
    written_at    INTEGER NOT NULL,
    task_path     TEXT    NOT NULL,
    channel       TEXT    NOT NULL,
    body          BLOB    NOT NULL,
    PRIMARY KEY (thread_id, namespace, checkpoint_id, task_id, position, run_id)
) STRICT;

-- A thread's values as the last run or update left them, so that reading and searching threads needs no worker.
CREATE TABLE hosted_heads (
    thread_id BLOB    NOT NULL PRIMARY KEY REFERENCES threads ON DELETE CASCADE,
    -- Set if a client's state update left them.
    edited_at INTEGER,
    -- Set if the thread has been pruned since.
    pruned_at INTEGER,
    state     TEXT    NOT NULL
) STRICT;

-- JSON: the user and the headers that the graph is told about. It may hold secrets, so no client is shown it.
ALTER TABLE runs ADD COLUMN requester TEXT;
ALTER TABLE crons ADD COLUMN requester TEXT;
