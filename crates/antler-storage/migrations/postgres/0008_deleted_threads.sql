-- The file of the same name for SQLite explains the table.

CREATE TABLE deleted_threads (
    thread_id  UUID   NOT NULL,
    owner      TEXT   NOT NULL,
    deleted_at BIGINT NOT NULL
);

CREATE INDEX deleted_threads_by_age ON deleted_threads (deleted_at);

CREATE FUNCTION record_deleted_thread() RETURNS trigger LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    INSERT INTO deleted_threads VALUES (old.thread_id, old.owner, extract(epoch FROM now()) * 1000000);
    RETURN NULL;
END $$;

CREATE TRIGGER record_deleted_thread AFTER DELETE ON threads
FOR EACH ROW EXECUTE FUNCTION record_deleted_thread();
