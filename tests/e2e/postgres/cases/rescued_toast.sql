-- A rescued value is large and left alone by an update, or stands beside one that is.
CREATE TABLE t (id int PRIMARY KEY, n numeric, grid int[], big text);
ALTER TABLE t ALTER grid SET STORAGE EXTERNAL, ALTER big SET STORAGE EXTERNAL;
INSERT INTO t VALUES (1, 'NaN', array_fill(1, ARRAY[40, 40]), repeat('x', 9000));
-- sync
UPDATE t SET n = 1;
INSERT INTO t VALUES (2, 1, array_fill(2, ARRAY[40, 40]), repeat('y', 9000));
UPDATE t SET n = 'NaN' WHERE id = 2;
-- sync
UPDATE t SET id = 7, n = 1e-20 WHERE id = 1;
UPDATE t SET grid = '{1}' WHERE id = 2;
-- sync
