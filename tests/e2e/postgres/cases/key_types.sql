-- Keys that differ past any rounding, or that are equal and still print differently.
CREATE TABLE free (n numeric PRIMARY KEY, v int);
CREATE TABLE floats (f float8 PRIMARY KEY, v int);
CREATE TABLE lists (a int[] PRIMARY KEY, v int);
CREATE TABLE pairs (a text, b bytea, u uuid, v int, PRIMARY KEY (b, a, u));
INSERT INTO free VALUES (1e-20, 1), (2e-20, 2), (1.0, 3), (1e50, 4);
INSERT INTO floats VALUES ('NaN', 1), (0, 2), ('Infinity', 3);
INSERT INTO lists VALUES ('{}', 1), ('{NULL}', 2), ('{1,2}', 3), ('{{1},{2}}', 4), ('{{1,2}}', 5);
INSERT INTO pairs VALUES
    ('ab', 'c', md5('')::uuid, 1), ('a', 'bc', md5('')::uuid, 2), ('', '\x00', md5('')::uuid, 3);
-- sync
UPDATE free SET n = 1.00 WHERE v = 3;
DELETE FROM free WHERE v = 1;
UPDATE floats SET f = '-0' WHERE v = 2;
UPDATE floats SET v = 10 WHERE v = 1;
DELETE FROM lists WHERE v IN (1, 4);
UPDATE lists SET v = v + 10;
DELETE FROM pairs WHERE v = 1;
UPDATE pairs SET v = 30 WHERE v = 3;
-- sync
