-- An enum label is part of a key, and is added, used and renamed between two syncs.
CREATE TYPE kind AS ENUM ('z', 'a');
CREATE TABLE k (kind kind, id int, v text, PRIMARY KEY (kind, id));
INSERT INTO k VALUES ('z', 1, 'one'), ('a', 1, 'two');
-- sync
ALTER TYPE kind ADD VALUE 'm' BEFORE 'a';
INSERT INTO k VALUES ('m', 1, 'three');
ALTER TYPE kind RENAME VALUE 'm' TO 'n';
-- sync
ALTER TYPE kind RENAME VALUE 'z' TO 'y';
UPDATE k SET v = 'changed' WHERE kind = 'y';
DELETE FROM k WHERE kind = 'n';
-- sync
