-- A node of format 1 would misread what this release writes.
DO $$ BEGIN
    IF EXISTS (
        SELECT FROM nodes JOIN pg_locks ON (classid::bigint << 32 | objid::bigint) = mark
        WHERE locktype = 'advisory' AND objsubid = 1 AND expires > clock_timestamp()
            AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
    ) THEN
        RAISE 'a node of an earlier release is using it; stop every node before upgrading';
    END IF;
END $$;

-- Logical replication refuses to update a table that has no primary key.
ALTER TABLE thresher ADD COLUMN id integer PRIMARY KEY DEFAULT 1 CHECK (id = 1);

-- A record that finds room on its own page needs no new entry in the index, and only the bytes that
-- have changed are logged.
ALTER TABLE records SET (fillfactor = 70);

-- A row without a label has no entry in the index by time.
ALTER TABLE list_rows ALTER COLUMN label DROP NOT NULL;

DROP FUNCTION IF EXISTS commit_batches;
