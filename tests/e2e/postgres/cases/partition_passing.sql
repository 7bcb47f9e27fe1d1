-- Partitions come and go between two syncs, so the catalog looks the same before and after.
CREATE TABLE e (id int PRIMARY KEY, v text) PARTITION BY RANGE (id);
CREATE TABLE e1 PARTITION OF e FOR VALUES FROM (0) TO (10);
INSERT INTO e VALUES (1, 'stays'), (2, 'stays');
-- sync
CREATE TABLE e2 PARTITION OF e FOR VALUES FROM (10) TO (20);
INSERT INTO e VALUES (11, 'passes'), (3, 'stays');
DROP TABLE e2;
-- sync
ALTER TABLE e DETACH PARTITION e1;
UPDATE e1 SET v = 'changed while detached' WHERE id = 1;
DELETE FROM e1 WHERE id = 2;
ALTER TABLE e ATTACH PARTITION e1 FOR VALUES FROM (0) TO (10);
-- sync
CREATE TABLE e3 PARTITION OF e FOR VALUES FROM (20) TO (30);
INSERT INTO e VALUES (21, 'truncated');
TRUNCATE e3;
INSERT INTO e VALUES (22, 'stays');
-- sync
