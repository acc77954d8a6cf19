-- `body` is always the packed document, and the other columns are for finding it. `time` is the
-- service's clock; any other time is the traffic's. Addresses are 16 bytes, with IPv4 mapped in.

CREATE TABLE IF NOT EXISTS positions (name TEXT PRIMARY KEY, value INTEGER NOT NULL);

CREATE TABLE IF NOT EXISTS documents (kind, sensor, id, time, body, PRIMARY KEY (kind, sensor, id));
CREATE INDEX IF NOT EXISTS documents_by_time ON documents (kind, sensor, time);

CREATE TABLE IF NOT EXISTS slices (
    sensor, id, time, run, span, start, body, PRIMARY KEY (sensor, id)
);
CREATE INDEX IF NOT EXISTS slices_by_start ON slices (sensor, run, span, start);

CREATE TABLE IF NOT EXISTS verdicts (
    id PRIMARY KEY, sensor, time, run, moment, label, probability, alert, chance, body
);
CREATE INDEX IF NOT EXISTS verdicts_by_time ON verdicts (sensor, time);
CREATE INDEX IF NOT EXISTS verdicts_drawn
    ON verdicts (run, moment, label, probability, alert, chance) WHERE chance > 0;

CREATE TABLE IF NOT EXISTS silences (id PRIMARY KEY, sensor, time, rule);
CREATE INDEX IF NOT EXISTS silences_by_rule ON silences (rule);

-- Kept connections. `subject` is what a verdict on one is called. kept.py has the row's format.
CREATE TABLE IF NOT EXISTS connections (
    subject, role, sensor, run, time, incident, src, dst, port, names, body, layout, flow_id,
    UNIQUE (subject, role)
);
CREATE INDEX IF NOT EXISTS connections_by_run ON connections (run, role);
CREATE INDEX IF NOT EXISTS connections_by_incident ON connections (incident, src, dst)
    WHERE incident IS NOT NULL;
-- The port comes first, so that a search asks about every incident within the same few pages.
CREATE INDEX IF NOT EXISTS connections_by_port ON connections (port, incident)
    WHERE incident IS NOT NULL;
CREATE INDEX connections_by_flow ON connections (flow_id) WHERE flow_id IS NOT NULL;
CREATE TABLE layouts (id INTEGER PRIMARY KEY, description);

-- `priority` is a rank. `subject` is who did what to whom, to tell when that happens again.
-- `brief` is JSON of the fields by which hosts are ranked.
CREATE TABLE incidents (
    id PRIMARY KEY, sensor, time, run, began, seen, priority, probability, alerts, words, unlisted,
    port, src_first, src_last, dst_first, dst_last, subject, status, follows, brief, body
);
-- The first index covers every search.
CREATE INDEX incidents_latest ON incidents (
    time, seen, began, sensor, run, status, priority, probability, alerts, words, unlisted, port,
    src_first, src_last, dst_first, dst_last, id
);
CREATE INDEX incidents_largest ON incidents (alerts, seen, sensor, run, status, priority);
CREATE INDEX incidents_urgent ON incidents (priority, probability, seen, sensor, run, status, id);
CREATE INDEX incidents_closed ON incidents (sensor, subject, seen) WHERE status = 'closed';
CREATE INDEX incidents_following ON incidents (follows) WHERE follows IS NOT NULL;

-- `value` is an address or a port.
CREATE TABLE participants (incident, value, PRIMARY KEY (incident, value)) WITHOUT ROWID;
CREATE TABLE actions (incident, id, time, who, action, note, UNIQUE (incident, id));
CREATE TABLE notices (incident, recipient, priority, PRIMARY KEY (incident, recipient))
    WITHOUT ROWID;

-- REPLACE does not fire this.
CREATE TRIGGER incident_deleted AFTER DELETE ON incidents BEGIN
    DELETE FROM participants WHERE incident = old.id;
    DELETE FROM actions WHERE incident = old.id;
    DELETE FROM notices WHERE incident = old.id;
END;

-- Look-back. A channel's figures are the sums of its hours. `port` is -1 if there is none.
-- `name` is spelt backwards and ends in a dot, so that a domain's subdomains lie in one range.
CREATE TABLE channels (
    id INTEGER PRIMARY KEY, sensor, src, dst, port, protocol, name, run, first_seen, last_seen,
    connections, unanswered, queries, src_bytes NUMERIC, dst_bytes NUMERIC, duration_s NUMERIC,
    reach_s INTEGER  -- the furthest that a connection lasted past the start of its hour
);
CREATE UNIQUE INDEX channels_by_src ON channels (src, dst, port, protocol, name, run);
CREATE INDEX channels_by_dst ON channels (dst);
CREATE INDEX channels_by_port ON channels (port);
CREATE INDEX channels_by_name ON channels (name) WHERE name > '';
-- A sensor's channels lie between these ids. That spares an index, which only a removal would use.
CREATE TABLE channel_ids (sensor PRIMARY KEY, first, last);
-- Each name once, which is far less to read for a part of one.
CREATE TABLE names (name PRIMARY KEY) WITHOUT ROWID;

CREATE TABLE hours (
    channel INTEGER, hour, time, first_seen, last_seen,
    connections, unanswered, queries, src_bytes NUMERIC, dst_bytes NUMERIC, duration_s NUMERIC,
    UNIQUE (channel, hour)
);

-- Connections and queries past the hourly caps, which no summary holds.
CREATE TABLE omissions (sensor, hour, time, count, UNIQUE (sensor, hour));

CREATE TABLE sightings (
    sensor, address, mac, time, first_seen, last_seen, UNIQUE (sensor, address, mac)
);

-- About how much of the file the look-back tables take, with their indexes. look_back.py adds to it.
CREATE TABLE look_back_size (bytes);
INSERT INTO look_back_size VALUES (0);

CREATE TRIGGER hour_deleted AFTER DELETE ON hours BEGIN
    UPDATE look_back_size SET bytes = bytes - 70;
    UPDATE channels SET
        connections = connections - old.connections, unanswered = unanswered - old.unanswered,
        queries = queries - old.queries, src_bytes = src_bytes - old.src_bytes,
        dst_bytes = dst_bytes - old.dst_bytes, duration_s = duration_s - old.duration_s
    WHERE id = old.channel;
    DELETE FROM channels
    WHERE id = old.channel AND NOT EXISTS (SELECT 1 FROM hours WHERE channel = old.channel);
END;
CREATE TRIGGER channel_deleted AFTER DELETE ON channels BEGIN
    UPDATE look_back_size SET bytes = bytes - 210 - 4 * length(old.name);
    DELETE FROM names WHERE name = old.name
        AND NOT EXISTS (SELECT 1 FROM channels WHERE name > '' AND name = old.name);
END;
