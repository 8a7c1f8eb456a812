-- Threads whose folder may still exist, because a crash interrupted their deletion or a command outlived it. The sweeper
-- removes the folder, and then the row.
CREATE TABLE deleted_threads (
    thread_id  BLOB    NOT NULL,
    owner      TEXT    NOT NULL,
    deleted_at INTEGER NOT NULL
) STRICT;

CREATE INDEX deleted_threads_by_age ON deleted_threads (deleted_at);

CREATE TRIGGER record_deleted_thread AFTER DELETE ON threads BEGIN
    INSERT INTO deleted_threads VALUES (old.thread_id, old.owner, CAST(strftime('%s') AS INTEGER) * 1000000);
END;
