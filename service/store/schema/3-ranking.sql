-- The incidents by which hosts are ranked. ranking.py repeats the condition word for word.
CREATE INDEX incidents_ranked ON incidents (priority, probability, seen, sensor, run, status, id)
    WHERE status IN ('open', 'acknowledged', 'attack') AND json_array_length(brief, '$.hosts');

-- A list of addresses reaches SQL as JSON, and so as text.
CREATE INDEX sightings_by_text ON sightings (sensor, hex(address), mac);
CREATE INDEX sightings_by_mac ON sightings (sensor, mac);
