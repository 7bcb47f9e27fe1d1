-- Tables trade names, and one is dropped and made again in another shape.
CREATE TABLE a (id int PRIMARY KEY, v text);
CREATE TABLE b (id int PRIMARY KEY, v text);
INSERT INTO a VALUES (1, 'a'), (2, 'a');
INSERT INTO b VALUES (2, 'b'), (3, 'b');
-- sync
BEGIN;
INSERT INTO a VALUES (4, 'a');
ALTER TABLE a RENAME TO spare;
ALTER TABLE b RENAME TO a;
ALTER TABLE spare RENAME TO b;
INSERT INTO a VALUES (5, 'b');
COMMIT;
-- sync
INSERT INTO a VALUES (6, 'dropped');
DROP TABLE a;
CREATE TABLE a (code text PRIMARY KEY, v int);
INSERT INTO a VALUES ('x', 1);
-- sync
ALTER TABLE b RENAME TO b_old;
CREATE TABLE b (LIKE b_old INCLUDING ALL);
INSERT INTO b VALUES (1, 'fresh');
UPDATE b_old SET v = 'old';
-- sync
