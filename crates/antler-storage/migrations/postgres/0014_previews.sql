-- The file of the same name for SQLite explains the columns.

CREATE TABLE previews (
    token_hash TEXT   NOT NULL PRIMARY KEY,
    thread_id  UUID   NOT NULL REFERENCES threads ON DELETE CASCADE,
    owner      TEXT   NOT NULL,
    target     TEXT   NOT NULL,
    expires_at BIGINT NOT NULL
);

CREATE INDEX previews_by_expiry ON previews (expires_at);
CREATE INDEX previews_by_thread ON previews (thread_id);
