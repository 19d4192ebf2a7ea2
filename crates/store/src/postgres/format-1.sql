CREATE TABLE thresher (format integer NOT NULL, reserved bigint NOT NULL);
INSERT INTO thresher VALUES (0, 0);

-- Each session of a node holds a shared advisory lock on its `mark`.
CREATE TABLE nodes (
    id integer PRIMARY KEY GENERATED ALWAYS AS IDENTITY,
    mark bigint NOT NULL,
    expires timestamptz NOT NULL
);

CREATE TABLE instances (id bigint PRIMARY KEY, fence bigint NOT NULL, owner integer);

CREATE TABLE records (
    instance bigint,
    key bytea,
    bytes bytea NOT NULL,
    PRIMARY KEY (instance, key)
);

CREATE TABLE list_rows (
    list bigint,
    instance bigint,
    id bigint,
    name bytea,
    label bytea NOT NULL,
    at bigint NOT NULL,
    body bytea NOT NULL,
    PRIMARY KEY (list, instance, id, name)
);
CREATE INDEX rows_by_time ON list_rows (list, name, label, at, instance, id)
    WHERE length(label) >= 0;

-- A crash empties this table, which the callers take for an uncertain outcome. In return, a call
-- never waits for the disk. The upper half of a ticket is the caller's id.
CREATE UNLOGGED TABLE calls (
    ticket bigint PRIMARY KEY,
    callee bigint NOT NULL,
    taken boolean NOT NULL DEFAULT false,
    request bytea NOT NULL,
    reply bytea
);
CREATE INDEX calls_by_callee ON calls (callee);
