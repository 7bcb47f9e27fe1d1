-- A partition has a replica identity of its own, and may have none.
CREATE TABLE e (id int PRIMARY KEY, v text) PARTITION BY RANGE (id);
CREATE TABLE e1 PARTITION OF e FOR VALUES FROM (0) TO (10);
CREATE TABLE e2 PARTITION OF e FOR VALUES FROM (10) TO (20);
ALTER TABLE e2 REPLICA IDENTITY FULL;
CREATE TABLE muted (id int PRIMARY KEY, v text) PARTITION BY RANGE (id);
CREATE TABLE muted1 PARTITION OF muted FOR VALUES FROM (0) TO (10);
ALTER TABLE muted1 REPLICA IDENTITY NOTHING;
CREATE TABLE keyless (id int, v text) PARTITION BY RANGE (id);
CREATE TABLE keyless1 PARTITION OF keyless FOR VALUES FROM (0) TO (10);
ALTER TABLE keyless REPLICA IDENTITY FULL;
INSERT INTO e VALUES (1, 'a'), (11, 'b'), (12, 'c');
INSERT INTO muted VALUES (1, 'a'), (2, 'b');
INSERT INTO keyless VALUES (1, 'a'), (1, 'a'), (2, 'b');
-- sync
UPDATE e SET id = id + 2, v = 'moved' WHERE id < 12;
DELETE FROM e WHERE id = 12;
UPDATE muted SET v = 'changed' WHERE id = 1;
DELETE FROM keyless WHERE id = 2;
-- sync
