-- Every table gets a primary key, which SQLite can add only by copying the table.

ALTER TABLE thresher RENAME TO old_thresher;
CREATE TABLE thresher (reserved INTEGER NOT NULL, id INTEGER PRIMARY KEY CHECK (id = 1)) STRICT;
INSERT INTO thresher SELECT reserved, 1 FROM old_thresher;
DROP TABLE old_thresher;

ALTER TABLE records RENAME TO old_records;
CREATE TABLE records (
    instance INTEGER NOT NULL,
    key BLOB NOT NULL,
    bytes BLOB NOT NULL,
    PRIMARY KEY (instance, key)
) STRICT;
INSERT INTO records SELECT * FROM old_records;
DROP TABLE old_records;

DROP INDEX rows_by_time;
ALTER TABLE list_rows RENAME TO old_list_rows;
CREATE TABLE list_rows (
    list INTEGER NOT NULL,
    instance INTEGER NOT NULL,
    id INTEGER NOT NULL,
    name BLOB NOT NULL,
    label BLOB,
    at INTEGER NOT NULL,
    body BLOB NOT NULL,
    PRIMARY KEY (list, instance, id, name)
) STRICT;
CREATE INDEX rows_by_time ON list_rows (list, name, label, at, instance, id)
    WHERE length(label) >= 0;
INSERT INTO list_rows SELECT * FROM old_list_rows;
DROP TABLE old_list_rows;
