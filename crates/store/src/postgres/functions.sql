CREATE OR REPLACE FUNCTION is_live(node bigint) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    RETURN EXISTS (SELECT FROM nodes WHERE id = node AND expires > clock_timestamp());
END $$;

-- Removes the nodes whose leases have run out. An instance changes hands only once its owner's
-- row is gone, so a late heartbeat and a takeover cannot both succeed.
CREATE OR REPLACE FUNCTION evict(own_mark bigint) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF NOT EXISTS (SELECT FROM nodes WHERE expires <= clock_timestamp()) THEN
        RETURN;
    END IF;

    -- A node that froze in the middle of a statement would keep its row locks.
    BEGIN
        PERFORM pg_terminate_backend(stuck.pid) FROM (
            SELECT pid FROM pg_locks
            WHERE locktype = 'advisory' AND objsubid = 1
                AND (classid::bigint << 32 | objid::bigint) IN (
                    SELECT mark FROM nodes WHERE expires <= clock_timestamp() AND mark <> own_mark)
            INTERSECT
            SELECT pid FROM pg_locks WHERE locktype = 'transactionid'
        ) stuck;
    EXCEPTION WHEN insufficient_privilege THEN
        RAISE WARNING 'the sessions of an expired Thresher node belong to another role';
    END;

    DELETE FROM nodes WHERE expires <= clock_timestamp();
    DELETE FROM calls WHERE NOT EXISTS (SELECT FROM nodes WHERE id = ticket >> 32);
END $$;

-- Applies a group of batches that touch nothing in common. Returns the numbers of those whose
-- guards failed, or null where the node's lease has run out.
--
-- Plans are cached, perhaps while a table is empty. So no statement here joins: each finds its
-- rows through the primary key, one element at a time.
CREATE OR REPLACE FUNCTION commit_batches(
    node integer,
    lease_batch integer[], lease_instance bigint[], lease_fence bigint[], lease_creates boolean[],
    cut_batch integer[], cut_instance bigint[], cut_start bytea[], cut_end bytea[],
    put_batch integer[], put_instance bigint[], put_key bytea[], put_bytes bytea[],
    row_batch integer[], row_list bigint[], row_instance bigint[], row_id bigint[],
    row_name bytea[], row_must_exist boolean[], row_label bytea[], row_at bigint[], row_body bytea[],
    purge_batch integer[], purge_instance bigint[]
) RETURNS integer[] LANGUAGE plpgsql AS $$
DECLARE
    refused integer[];
    deleted record;
BEGIN
    IF NOT is_live(node) THEN
        RETURN NULL;
    END IF;

    refused := ARRAY(
        SELECT l.batch
        FROM unnest(lease_batch, lease_instance, lease_fence, lease_creates)
            AS l (batch, instance, fence, creates)
        WHERE (SELECT i.fence = l.fence AND coalesce(i.owner, node) = node
               FROM instances i WHERE i.id = l.instance FOR NO KEY UPDATE)
            IS DISTINCT FROM CASE WHEN l.creates THEN NULL ELSE true END);

    IF cardinality(row_batch) > 0 THEN
        refused := refused || ARRAY(
            SELECT DISTINCT c.batch
            FROM unnest(row_batch, row_list, row_instance, row_id, row_name, row_must_exist)
                AS c (batch, list, instance, id, name, must_exist)
            WHERE c.must_exist IS NOT NULL AND c.must_exist <> coalesce((
                SELECT true FROM list_rows r
                WHERE (r.list, r.instance, r.id, r.name) = (c.list, c.instance, c.id, c.name)
                FOR UPDATE), false));
    END IF;

    IF true = ANY (lease_creates) THEN
        INSERT INTO instances
        SELECT l.instance, l.fence, node
        FROM unnest(lease_batch, lease_instance, lease_fence, lease_creates)
            AS l (batch, instance, fence, creates)
        WHERE l.creates AND l.batch <> ALL (refused);
    END IF;

    -- The lock on their instance keeps these records where they were found.
    IF cardinality(cut_batch) > 0 THEN
        DELETE FROM records WHERE ctid = ANY (ARRAY(
            SELECT unnest(ARRAY(
                SELECT r.ctid FROM records r
                WHERE r.instance = c.instance AND r.key >= c.first AND r.key < c.past))
            FROM unnest(cut_batch, cut_instance, cut_start, cut_end)
                AS c (batch, instance, first, past)
            WHERE c.batch <> ALL (refused)));
    END IF;

    INSERT INTO records
    SELECT p.instance, p.key, p.bytes
    FROM unnest(put_batch, put_instance, put_key, put_bytes) AS p (batch, instance, key, bytes)
    WHERE p.batch <> ALL (refused)
    ON CONFLICT (instance, key) DO UPDATE SET bytes = excluded.bytes;

    IF cardinality(row_batch) > 0 THEN
        FOR deleted IN
            SELECT * FROM unnest(row_batch, row_list, row_instance, row_id, row_name, row_at)
                AS c (batch, list, instance, id, name, at)
            WHERE c.at IS NULL AND c.batch <> ALL (refused)
        LOOP
            DELETE FROM list_rows WHERE (list, instance, id, name)
                = (deleted.list, deleted.instance, deleted.id, deleted.name);
        END LOOP;

        -- A missing row cannot be locked. Where another node inserts it first, the plain insertion
        -- fails, and the node sends the group again.
        WITH written AS (
            SELECT * FROM unnest(row_batch, row_must_exist,
                    row_list, row_instance, row_id, row_name, row_label, row_at, row_body)
                AS c (batch, must_exist, list, instance, id, name, label, at, body)
            WHERE c.at IS NOT NULL AND c.batch <> ALL (refused)
        ), inserted AS (
            INSERT INTO list_rows
            SELECT list, instance, id, name, label, at, body FROM written WHERE NOT must_exist
        )
        INSERT INTO list_rows
        SELECT list, instance, id, name, label, at, body FROM written WHERE must_exist IS NOT false
        ON CONFLICT (list, instance, id, name)
            DO UPDATE SET label = excluded.label, at = excluded.at, body = excluded.body;
    END IF;

    FOR deleted IN
        SELECT * FROM unnest(purge_batch, purge_instance) AS p (batch, instance)
        WHERE p.batch <> ALL (refused)
    LOOP
        DELETE FROM instances WHERE id = deleted.instance;
        DELETE FROM records WHERE instance = deleted.instance;
        FOR one_list IN 0..coalesce((SELECT max(list) FROM list_rows), 0) LOOP
            DELETE FROM list_rows WHERE list = one_list AND instance = deleted.instance;
        END LOOP;
    END LOOP;

    RETURN refused;
END $$;
