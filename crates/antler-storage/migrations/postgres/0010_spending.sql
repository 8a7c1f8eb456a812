-- The file of the same name for SQLite explains the table.

CREATE TABLE spending (
    spender_id UUID   NOT NULL PRIMARY KEY,
    owner      TEXT   NOT NULL,
    admin      TEXT,
    spent_at   BIGINT NOT NULL,
    charges    TEXT   NOT NULL
);

CREATE INDEX spending_by_owner ON spending (owner, spent_at);

INSERT INTO spending
SELECT spender_id, threads.owner, NULL, coalesce(runs.updated_at, threads.updated_at), charges
FROM usage JOIN threads USING (thread_id) LEFT JOIN runs ON runs.run_id = usage.spender_id;
