-- What a run spent its time on. Each commit of the run adds the spans that began or changed since its last one.
CREATE TABLE span_batches (
    run_id   BLOB    NOT NULL REFERENCES runs (run_id) ON DELETE CASCADE,
    taken_at INTEGER NOT NULL,
    -- A list. A span replaces the open one with the same id in an earlier batch.
    spans    TEXT    NOT NULL,
    PRIMARY KEY (run_id, taken_at)
) STRICT;

-- Why a successful run ended before its work was done.
ALTER TABLE runs ADD COLUMN stop_reason TEXT;
