-- Format 1 to format 2. A new study runs schema.sql and then this file.
ALTER TABLE revisions ADD COLUMN object_classes TEXT;
ALTER TABLE revisions ADD COLUMN max_class INTEGER NOT NULL DEFAULT 0;
ALTER TABLE revisions ADD COLUMN source_digest TEXT;
ALTER TABLE revisions ADD COLUMN read_as TEXT;
ALTER TABLE cases ADD COLUMN equivalent_digest TEXT;
ALTER TABLE cases ADD COLUMN file_group TEXT;
ALTER TABLE cases ADD COLUMN contested_split TEXT;
ALTER TABLE cases ADD COLUMN replaced_splits TEXT NOT NULL DEFAULT '';
ALTER TABLE cases ADD COLUMN split_replaced_at TEXT NOT NULL DEFAULT '';
ALTER TABLE cases ADD COLUMN group_evidence TEXT NOT NULL DEFAULT '';

CREATE TABLE group_tables (
    path TEXT PRIMARY KEY, column_header TEXT NOT NULL, groups TEXT NOT NULL, created TEXT NOT NULL
);

UPDATE cases SET file_group = grouping WHERE grouped IS NULL;
-- The image of a revision is known only if it has not changed since the revision was saved.
UPDATE revisions SET max_class = highest, source_digest = (
    SELECT source_digest FROM cases WHERE id = case_id AND sighted <= revisions.created
);
-- In a format 1 study of one class, labels above 1 are object ids.
UPDATE revisions SET object_classes = '{}', max_class = 1 WHERE highest > 1
    AND NOT EXISTS (SELECT 1 FROM settings WHERE key = 'classes' AND json_array_length(value) > 1);
INSERT INTO settings SELECT 'has_instances', 'true' WHERE EXISTS (
    SELECT 1 FROM cases JOIN revisions ON revisions.id IN (head, second_head)
    WHERE object_classes NOT NULL
);
PRAGMA user_version = 2;
