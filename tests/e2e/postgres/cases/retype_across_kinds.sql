-- Retypes that Iceberg cannot promote, of keys too, and beside rows that are already deleted.
CREATE TABLE w (id int PRIMARY KEY, n int, d numeric(6, 2), t text, at timestamp, f real);
INSERT INTO w SELECT x, x, x + 0.25, 'text' || x, '2024-01-01', 0.1 FROM generate_series(1, 4) x;
-- sync
DELETE FROM w WHERE id = 4;
-- sync
ALTER TABLE w ALTER n TYPE text, ALTER d TYPE numeric(8, 1), ALTER t TYPE int USING length(t);
-- sync
SET TimeZone = 'UTC';
ALTER TABLE w ALTER at TYPE timestamptz;
ALTER TABLE w ALTER d TYPE numeric;
-- sync
ALTER TABLE w ALTER f TYPE float8, ALTER id TYPE text;
UPDATE w SET n = 'x' WHERE id = '1';
-- sync
DELETE FROM w WHERE id = '2';
ALTER TABLE w ALTER t TYPE int[] USING ARRAY[t, NULL];
-- sync
