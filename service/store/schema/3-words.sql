-- `words` also has an incident's summary. If its protocol is known, a tab and that come last.
UPDATE incidents SET words = words || char(10) || lower(json_extract(brief, '$.summary'));
