CREATE TABLE positions (name TEXT PRIMARY KEY, value INTEGER NOT NULL);

-- `body` is always the packed document. The other columns are for finding it.
CREATE TABLE documents (kind, sensor, id, time, body, PRIMARY KEY (kind, sensor, id));
CREATE INDEX documents_by_time ON documents (kind, sensor, time);

CREATE TABLE slices (sensor, id, time, run, span, start, body, PRIMARY KEY (sensor, id));
CREATE INDEX slices_by_start ON slices (sensor, run, span, start);

CREATE TABLE verdicts (
    id PRIMARY KEY, sensor, time, run, moment, label, probability, alert, chance, body
);
CREATE INDEX verdicts_by_time ON verdicts (sensor, time);
CREATE INDEX verdicts_drawn ON verdicts (run, moment, label, probability, alert, chance)
    WHERE chance > 0;

CREATE TABLE silences (id PRIMARY KEY, sensor, time, rule);
CREATE INDEX silences_by_rule ON silences (rule);

-- Addresses are 16 bytes, with IPv4 mapped in. Both indexes cover every filter.
CREATE TABLE incidents (
    id PRIMARY KEY, sensor, time, run, seen, status, alerts, activities, port,
    src_first, src_last, dst_first, dst_last, body
);
CREATE INDEX incidents_latest ON incidents (
    time, seen, sensor, run, status, activities, port, src_first, src_last, dst_first, dst_last, id
);
CREATE INDEX incidents_largest ON incidents (
    alerts, seen, sensor, run, status, activities, port, src_first, src_last, dst_first, dst_last, id
);

-- `subject` is what a verdict on it is called. `names` holds what its codes stand for.
CREATE TABLE connections (
    subject, role, sensor, run, time, incident, src, dst, port, names, body, UNIQUE (subject, role)
);
CREATE INDEX connections_by_run ON connections (run, role);
CREATE INDEX connections_by_incident ON connections (incident, src, dst)
    WHERE incident IS NOT NULL;
-- The port comes first, so that a search asks about every incident within the same few pages.
CREATE INDEX connections_by_port ON connections (port, incident) WHERE incident IS NOT NULL;

PRAGMA user_version = 1;
