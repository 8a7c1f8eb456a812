-- Permissions to show a thread's files, or a server in its sandbox, in a browser. Each is proved by a token in a URL.
CREATE TABLE previews (
    -- The SHA-256 of the token.
    token_hash TEXT    NOT NULL PRIMARY KEY,
    thread_id  BLOB    NOT NULL REFERENCES threads ON DELETE CASCADE,
    owner      TEXT    NOT NULL,
    -- JSON: the folder of the page, or the port of the server.
    target     TEXT    NOT NULL,
    expires_at INTEGER NOT NULL
) STRICT;

CREATE INDEX previews_by_expiry ON previews (expires_at);
CREATE INDEX previews_by_thread ON previews (thread_id);
