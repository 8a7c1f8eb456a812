-- What each user has spent on models. Unlike a row of `usage`, a row here outlives its thread.
CREATE TABLE spending (
    -- A run, one attempt at a background job, or a single call.
    spender_id BLOB    NOT NULL PRIMARY KEY,
    owner      TEXT    NOT NULL,
    -- Which of the admins who share the empty owner started the run, if that is known.
    admin      TEXT,
    -- When `charges` last changed.
    spent_at   INTEGER NOT NULL,
    -- A list, with one entry for each caller and model.
    charges    TEXT    NOT NULL
) STRICT, WITHOUT ROWID;

CREATE INDEX spending_by_owner ON spending (owner, spent_at);

INSERT INTO spending
SELECT spender_id, threads.owner, NULL, coalesce(runs.updated_at, threads.updated_at), charges
FROM usage JOIN threads USING (thread_id) LEFT JOIN runs ON runs.run_id = usage.spender_id;
