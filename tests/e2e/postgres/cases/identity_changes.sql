-- The key moves to other columns, also there and back between two syncs.
CREATE TABLE i (id int PRIMARY KEY, code text NOT NULL, v int);
CREATE UNIQUE INDEX by_code ON i (code);
INSERT INTO i SELECT x, 'c' || x, 0 FROM generate_series(1, 8) x;
-- sync
ALTER TABLE i REPLICA IDENTITY USING INDEX by_code;
DELETE FROM i WHERE id = 1;
UPDATE i SET id = 20 WHERE id = 2;
ALTER TABLE i REPLICA IDENTITY DEFAULT;
-- sync
ALTER TABLE i REPLICA IDENTITY FULL;
UPDATE i SET id = 30 WHERE id = 3;
-- sync
ALTER TABLE i REPLICA IDENTITY DEFAULT, DROP CONSTRAINT i_pkey, ADD PRIMARY KEY (code);
UPDATE i SET id = 4;
DELETE FROM i WHERE code = 'c5';
-- sync
ALTER TABLE i DROP code, ADD serial_id serial PRIMARY KEY;
DELETE FROM i WHERE serial_id = 1;
-- sync
