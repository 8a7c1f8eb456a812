-- The file of the same name for SQLite explains the tables.

CREATE TABLE accounts (
    account_id    UUID    NOT NULL PRIMARY KEY,
    email         TEXT    NOT NULL UNIQUE,
    password_hash TEXT    NOT NULL,
    is_admin      BOOLEAN NOT NULL,
    is_disabled   BOOLEAN NOT NULL,
    needs_setup   BOOLEAN NOT NULL,
    session_epoch BIGINT  NOT NULL,
    created_at    BIGINT  NOT NULL
);

CREATE TABLE sessions (
    token_hash    TEXT   NOT NULL PRIMARY KEY,
    expires_at    BIGINT NOT NULL,
    account_id    UUID   REFERENCES accounts ON DELETE CASCADE,
    account_epoch BIGINT,
    provider_user TEXT
);

CREATE INDEX sessions_by_expiry ON sessions (expires_at);

CREATE TABLE sign_in_attempts (
    counter    TEXT   NOT NULL PRIMARY KEY,
    attempts   BIGINT NOT NULL,
    expires_at BIGINT NOT NULL
);

CREATE INDEX sign_in_attempts_by_expiry ON sign_in_attempts (expires_at);
