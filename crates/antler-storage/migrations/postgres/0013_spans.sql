-- The file of the same name for SQLite explains the columns.

CREATE TABLE span_batches (
    run_id   UUID   NOT NULL REFERENCES runs (run_id) ON DELETE CASCADE,
    taken_at BIGINT NOT NULL,
    spans    TEXT   NOT NULL,
    PRIMARY KEY (run_id, taken_at)
);

ALTER TABLE runs ADD COLUMN stop_reason TEXT;
