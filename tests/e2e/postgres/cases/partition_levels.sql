-- Partitions of partitions, a default one, and one whose columns stand in another order.
CREATE TABLE e (id int, g int, big text, n int, PRIMARY KEY (id, g)) PARTITION BY LIST (g);
ALTER TABLE e ALTER big SET STORAGE EXTERNAL;
CREATE TABLE e1 PARTITION OF e FOR VALUES IN (1) PARTITION BY HASH (id);
CREATE TABLE e1a PARTITION OF e1 FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE e1b PARTITION OF e1 FOR VALUES WITH (MODULUS 2, REMAINDER 1);
CREATE TABLE e2 (gone int, n int, big text, g int NOT NULL, id int NOT NULL);
ALTER TABLE e2 DROP gone, ALTER big SET STORAGE EXTERNAL;
ALTER TABLE e ATTACH PARTITION e2 FOR VALUES IN (2);
CREATE TABLE rest PARTITION OF e DEFAULT;
INSERT INTO e SELECT x, x % 3, repeat(x::text, 5000), 0 FROM generate_series(1, 9) x;
-- sync
UPDATE e SET n = 1;
UPDATE e SET g = g + 1 WHERE id < 5;
DELETE FROM e2 WHERE id = 8;
-- sync
ALTER TABLE e ADD extra int DEFAULT 4;
-- sync
TRUNCATE e1;
-- sync
