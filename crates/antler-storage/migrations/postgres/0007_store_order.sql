-- The file of the same name for SQLite explains the indexes.

CREATE INDEX store_items_by_namespace ON store_items (owner, namespace, updated_at, item_id);
CREATE INDEX store_items_by_update ON store_items (owner, updated_at, item_id, namespace);
