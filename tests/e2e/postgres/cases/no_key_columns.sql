-- A table with no key matches rows on all its columns, and those change.
CREATE TABLE n (a int, b text, big text);
ALTER TABLE n REPLICA IDENTITY FULL, ALTER big SET STORAGE EXTERNAL;
INSERT INTO n SELECT x % 2, x::text, repeat('x', 9000) FROM generate_series(1, 6) x;
-- sync
ALTER TABLE n ADD c int;
UPDATE n SET c = 1 WHERE b = '1';
-- sync
DELETE FROM n WHERE b = '2';
ALTER TABLE n DROP b;
DELETE FROM n WHERE ctid = (SELECT ctid FROM n WHERE a = 0 LIMIT 1);
-- sync
ALTER TABLE n ALTER a TYPE bigint;
INSERT INTO n SELECT * FROM n;
-- sync
DELETE FROM n WHERE ctid = (SELECT ctid FROM n WHERE a = 1 AND c IS NULL LIMIT 1);
-- sync
