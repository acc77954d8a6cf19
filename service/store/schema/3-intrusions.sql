-- What the joining of intrusions reads of an incident.
UPDATE incidents SET brief = json_insert(
    brief, '$.first_seen', nullif(began, 0), '$.background', json('false'), '$.names', json('[]'),
    '$.basis', iif(alerts, 'connections', 'finding')
);
