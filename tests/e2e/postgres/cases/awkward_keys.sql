-- Keys that their Iceberg type cannot hold must still tell rows apart.
CREATE TABLE days (day date PRIMARY KEY, v int);
CREATE TABLE moments (at timestamptz, clock time, v int, PRIMARY KEY (at, clock));
CREATE TABLE fixed (n numeric(5, 2) PRIMARY KEY, v int);
INSERT INTO days VALUES ('infinity', 1), ('-infinity', 2), ('2024-01-01', 3);
INSERT INTO moments VALUES ('infinity', '24:00', 1), ('-infinity', '24:00', 2), ('infinity', '00:00', 3);
INSERT INTO fixed VALUES ('NaN', 1), (0, 2);
-- sync
UPDATE days SET v = 10 WHERE day = 'infinity';
DELETE FROM moments WHERE v = 1;
UPDATE fixed SET v = 10 WHERE n = 'NaN';
-- sync
DELETE FROM days WHERE day = '-infinity';
UPDATE days SET day = '-infinity' WHERE v = 3;
UPDATE moments SET at = 'infinity' WHERE v = 2;
DELETE FROM fixed WHERE n = 'NaN';
-- sync
