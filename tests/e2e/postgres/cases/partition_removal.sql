-- Detaching or dropping a partition removes rows without one change being logged.
CREATE TABLE e (id int PRIMARY KEY, v text) PARTITION BY RANGE (id);
CREATE TABLE e1 PARTITION OF e FOR VALUES FROM (0) TO (10);
CREATE TABLE e2 PARTITION OF e FOR VALUES FROM (10) TO (20);
CREATE TABLE e3 PARTITION OF e FOR VALUES FROM (20) TO (30);
INSERT INTO e SELECT x, 'v' FROM generate_series(0, 29) x;
-- sync
ALTER TABLE e DETACH PARTITION e1;
UPDATE e1 SET v = 'alone';
-- sync
DROP TABLE e2;
-- sync
DELETE FROM e1 WHERE id < 5;
ALTER TABLE e ATTACH PARTITION e1 FOR VALUES FROM (0) TO (10);
-- sync
TRUNCATE e;
INSERT INTO e VALUES (1, 'after');
-- sync
