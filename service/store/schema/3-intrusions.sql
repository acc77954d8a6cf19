-- The incidents that can be part of an intrusion. intrusions.py repeats the condition.
CREATE INDEX incidents_telling ON incidents (sensor, priority, time, status)
    WHERE priority > 0 OR status IN ('attack', 'closed') OR json_extract(brief, '$.basis') = 'finding'
    AND json_extract(brief, '$.direction') != 'inbound';

-- JSON of the hosts and the stage that a recipient knows of through this incident.
ALTER TABLE notices ADD COLUMN facts;

-- Names, users and roles. `address` is text. Each address keeps its latest 32 of a kind.
CREATE TABLE claims (
    sensor, time, address, kind, value, basis, first_seen, last_seen,
    UNIQUE (sensor, address, kind, value, basis)
);
CREATE TRIGGER claim_added AFTER INSERT ON claims BEGIN
    DELETE FROM claims WHERE rowid IN (
        SELECT rowid FROM claims WHERE (sensor, address, kind) = (new.sensor, new.address, new.kind)
        ORDER BY last_seen DESC, value LIMIT -1 OFFSET 32
    );
END;
