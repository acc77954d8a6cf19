-- The hourly summaries are in Parquet files. summaries/migration.py empties and drops the tables
-- that held them.

-- Packed `Channels` that are in no file yet. An id is never used twice.
CREATE TABLE fresh_summaries (
    id INTEGER PRIMARY KEY AUTOINCREMENT, sensor, run, time, first_seen, last_seen, rows, body
);

-- Only the files that are listed here count. `time` is that of a file's latest summary.
CREATE TABLE summary_files (
    name PRIMARY KEY, sensor, run, time, first_seen, last_seen, rows, bytes, checksum, written
);

-- The traffic whose summaries went before their time, for want of space or by damage.
CREATE TABLE evictions (sensor PRIMARY KEY, time, first_seen, last_seen, rows);
