-- Users who sign in with a password. The owner of an account's objects is its id, as text.
CREATE TABLE accounts (
    account_id    BLOB    NOT NULL PRIMARY KEY,
    -- In lower case.
    email         TEXT    NOT NULL UNIQUE,
    password_hash TEXT    NOT NULL,
    is_admin      INTEGER NOT NULL,
    is_disabled   INTEGER NOT NULL,
    -- Whether someone else chose the password, so that the user should replace it.
    needs_setup   INTEGER NOT NULL,
    -- Incremented to end all of the account's sessions.
    session_epoch INTEGER NOT NULL,
    created_at    INTEGER NOT NULL
) STRICT;

-- A session belongs either to an account or to a user of the OpenID provider.
CREATE TABLE sessions (
    -- The SHA-256 of the cookie's token, so that a copy of the database signs nobody in.
    token_hash    TEXT    NOT NULL PRIMARY KEY,
    expires_at    INTEGER NOT NULL,
    account_id    BLOB    REFERENCES accounts ON DELETE CASCADE,
    -- The account's session_epoch when its password was checked.
    account_epoch INTEGER,
    -- JSON: the issuer, the subject and the e-mail address.
    provider_user TEXT
) STRICT;

CREATE INDEX sessions_by_expiry ON sessions (expires_at);

-- Recent attempts to sign in that did not succeed, counted for each e-mail address and each client.
CREATE TABLE sign_in_attempts (
    counter    TEXT    NOT NULL PRIMARY KEY,
    attempts   INTEGER NOT NULL,
    expires_at INTEGER NOT NULL
) STRICT;

CREATE INDEX sign_in_attempts_by_expiry ON sign_in_attempts (expires_at);
