-- A table is a partition for a moment, and its rows are written through the root meanwhile.
CREATE TABLE e (id int PRIMARY KEY, v text) PARTITION BY RANGE (id);
CREATE TABLE e1 PARTITION OF e FOR VALUES FROM (0) TO (10);
CREATE TABLE visitor (id int PRIMARY KEY, v text);
INSERT INTO e VALUES (1, 'a'), (2, 'b');
INSERT INTO visitor VALUES (11, 'c'), (12, 'd');
-- sync
ALTER TABLE e ATTACH PARTITION visitor FOR VALUES FROM (10) TO (20);
UPDATE e SET v = 'changed' WHERE id = 11;
UPDATE e SET id = 13 WHERE id = 1;
DELETE FROM e WHERE id = 12;
ALTER TABLE e DETACH PARTITION visitor;
-- sync
