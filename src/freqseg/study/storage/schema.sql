-- Format 1. docs/study-format.md explains each table.
CREATE TABLE settings (key TEXT PRIMARY KEY, value TEXT NOT NULL);

CREATE TABLE cases (
    number INTEGER PRIMARY KEY,  -- for the search index only; differs between copies
    id TEXT NOT NULL UNIQUE,
    name TEXT NOT NULL,
    sort_key TEXT NOT NULL,
    path TEXT NOT NULL,
    frame INTEGER,
    region TEXT,
    height INTEGER,
    width INTEGER,
    source_digest TEXT,
    likeness TEXT,
    sketch BLOB,
    sighted TEXT,
    grouping TEXT,
    grouped TEXT,
    official_split TEXT,
    split TEXT,
    fold INTEGER,
    row_mm REAL,
    column_mm REAL,
    spacing_source TEXT NOT NULL DEFAULT '',
    calibrated TEXT,
    head TEXT,
    second_head TEXT,
    conflict INTEGER NOT NULL DEFAULT 0,
    -- The remaining columns are derived from other tables, and cached here for fast listing.
    kin TEXT,
    status TEXT NOT NULL DEFAULT 'waiting',
    second_status TEXT NOT NULL DEFAULT 'waiting',
    mask_kind TEXT,
    comment TEXT NOT NULL DEFAULT '',
    folded_name TEXT NOT NULL,
    folded_comment TEXT NOT NULL DEFAULT '',
    assessed_by TEXT NOT NULL DEFAULT '',
    certainty REAL NOT NULL DEFAULT 2,
    unfamiliar INTEGER NOT NULL DEFAULT 0
);
CREATE UNIQUE INDEX cases_by_source ON cases (path, ifnull(frame, -1), ifnull(region, ''));
CREATE INDEX cases_by_name ON cases (sort_key, id);
CREATE INDEX cases_by_doubt ON cases (certainty, sort_key, id);
CREATE INDEX cases_by_status_and_name ON cases (status, sort_key, id);
CREATE INDEX cases_by_status_and_doubt ON cases (status, certainty, sort_key, id);
CREATE INDEX second_readings_by_name ON cases (second_status, sort_key, id);
CREATE INDEX second_readings_by_doubt ON cases (second_status, certainty, sort_key, id);
CREATE INDEX unfamiliar_by_name ON cases (sort_key, id) WHERE unfamiliar;
CREATE INDEX unfamiliar_by_doubt ON cases (certainty, sort_key, id) WHERE unfamiliar;

CREATE TABLE predictions (
    id TEXT PRIMARY KEY,
    case_id TEXT NOT NULL REFERENCES cases (id) ON DELETE CASCADE,
    model TEXT NOT NULL,
    source_digest TEXT NOT NULL,
    created TEXT NOT NULL,
    doubt REAL,
    strangeness REAL NOT NULL,
    shape TEXT NOT NULL,
    scores BLOB NOT NULL
);
CREATE INDEX predictions_by_case ON predictions (case_id);

CREATE TABLE revisions (
    id TEXT PRIMARY KEY,
    case_id TEXT NOT NULL REFERENCES cases (id) ON DELETE CASCADE,
    reading INTEGER NOT NULL,
    parent TEXT,
    kind TEXT NOT NULL,
    author TEXT NOT NULL,
    tool TEXT NOT NULL,
    model TEXT NOT NULL,
    threshold REAL,
    created TEXT NOT NULL,
    height INTEGER NOT NULL,
    width INTEGER NOT NULL,
    highest INTEGER NOT NULL,
    digest TEXT NOT NULL,
    labels BLOB NOT NULL
);
CREATE INDEX revisions_by_case ON revisions (case_id);
CREATE INDEX revisions_by_people ON revisions (id) WHERE kind != 'prediction';

CREATE TABLE decisions (
    id TEXT PRIMARY KEY,
    case_id TEXT NOT NULL REFERENCES cases (id) ON DELETE CASCADE,
    reading INTEGER NOT NULL,
    turn INTEGER NOT NULL,
    verdict TEXT NOT NULL,
    revision_id TEXT,
    source_digest TEXT,
    reviewer TEXT NOT NULL,
    comment TEXT NOT NULL,
    adjudicates TEXT,
    created TEXT NOT NULL
);
CREATE INDEX decisions_by_case ON decisions (case_id);

CREATE TABLE aliases (
    id TEXT PRIMARY KEY,
    case_id TEXT NOT NULL REFERENCES cases (id) ON DELETE CASCADE
);
CREATE INDEX aliases_by_case ON aliases (case_id);

CREATE TABLE links (
    first TEXT NOT NULL REFERENCES cases (id) ON DELETE CASCADE,
    second TEXT NOT NULL REFERENCES cases (id) ON DELETE CASCADE,
    kind TEXT NOT NULL
);
CREATE INDEX links_by_first ON links (first);
CREATE INDEX links_by_second ON links (second);

CREATE TABLE purged (id TEXT PRIMARY KEY);

CREATE TABLE tallies (
    reading INTEGER, status TEXT, cases INTEGER NOT NULL, PRIMARY KEY (reading, status)
);
CREATE VIRTUAL TABLE search USING fts5 (
    folded_name, folded_comment,
    content = cases, content_rowid = number, tokenize = 'trigram case_sensitive 1'
);
CREATE VIRTUAL TABLE search_terms USING fts5vocab (search, instance);

CREATE TRIGGER case_added AFTER INSERT ON cases BEGIN
    INSERT INTO tallies VALUES (1, new.status, 1), (2, new.second_status, 1)
        ON CONFLICT DO UPDATE SET cases = cases + 1;
    INSERT INTO search (rowid, folded_name, folded_comment)
        VALUES (new.number, new.folded_name, new.folded_comment);
END;
CREATE TRIGGER case_removed AFTER DELETE ON cases BEGIN
    UPDATE tallies SET cases = cases - 1
        WHERE (reading, status) IN (VALUES (1, old.status), (2, old.second_status));
    INSERT INTO search (search, rowid, folded_name, folded_comment)
        VALUES ('delete', old.number, old.folded_name, old.folded_comment);
END;
CREATE TRIGGER status_changed AFTER UPDATE OF status, second_status ON cases
WHEN old.status != new.status OR old.second_status != new.second_status BEGIN
    UPDATE tallies SET cases = cases - 1
        WHERE (reading, status) IN (VALUES (1, old.status), (2, old.second_status));
    INSERT INTO tallies VALUES (1, new.status, 1), (2, new.second_status, 1)
        ON CONFLICT DO UPDATE SET cases = cases + 1;
END;
CREATE TRIGGER comment_changed AFTER UPDATE OF folded_comment ON cases
WHEN old.folded_comment != new.folded_comment BEGIN
    INSERT INTO search (search, rowid, folded_name, folded_comment)
        VALUES ('delete', old.number, old.folded_name, old.folded_comment);
    INSERT INTO search (rowid, folded_name, folded_comment)
        VALUES (new.number, new.folded_name, new.folded_comment);
END;
