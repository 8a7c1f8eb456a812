-- The file of the same name for SQLite explains the columns.

CREATE TABLE step_journal (
    thread_id     UUID NOT NULL REFERENCES threads ON DELETE CASCADE,
    checkpoint_id UUID NOT NULL,
    key           UUID NOT NULL,
    entry         TEXT NOT NULL,
    PRIMARY KEY (thread_id, checkpoint_id, key)
);
