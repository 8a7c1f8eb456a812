-- These let a search read the newest items first and stop when its page is full: in one namespace, and across several.

CREATE INDEX store_items_by_namespace ON store_items (owner, namespace, updated_at, item_id);
CREATE INDEX store_items_by_update ON store_items (owner, updated_at, item_id, namespace);
