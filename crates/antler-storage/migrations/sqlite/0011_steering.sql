-- Messages that clients have sent to a run in progress.
CREATE TABLE steering (
    sequence        INTEGER PRIMARY KEY,
    steering_id     BLOB NOT NULL UNIQUE,
    thread_id       BLOB NOT NULL,
    -- The run that was in progress. If that pauses, the thread's next run applies the input.
    run_id          BLOB NOT NULL REFERENCES runs (run_id) ON DELETE CASCADE,
    idempotency_key TEXT,
    -- The state update, as JSON. It becomes null in the commit that saves it in a checkpoint.
    input           TEXT
) STRICT;
CREATE INDEX steering_by_run ON steering (run_id);
CREATE INDEX steering_by_thread ON steering (thread_id);
