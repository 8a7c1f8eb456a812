-- What a thread's unfinished steps have done: tool calls that started or finished, and subagents' steps. A step's rows are
-- deleted when it completes. The table `journal` remains for the runs that began under format 5.
CREATE TABLE step_journal (
    thread_id     BLOB NOT NULL REFERENCES threads ON DELETE CASCADE,
    -- The checkpoint at which the step became pending.
    checkpoint_id BLOB NOT NULL,
    key           BLOB NOT NULL,
    entry         TEXT NOT NULL,
    PRIMARY KEY (thread_id, checkpoint_id, key)
) STRICT;
