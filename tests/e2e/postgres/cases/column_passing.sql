-- Columns come and go between two syncs, with writes under each shape.
CREATE TABLE w (id int PRIMARY KEY, a int, b int);
INSERT INTO w VALUES (1, 1, 1), (2, 2, 2);
-- sync
ALTER TABLE w ADD c int;
INSERT INTO w VALUES (3, 3, 3, 3);
ALTER TABLE w DROP c;
ALTER TABLE w ADD c int;
INSERT INTO w VALUES (4, 4, 4, 4);
-- sync
UPDATE w SET c = 9 WHERE id = 1;
ALTER TABLE w DROP c;
ALTER TABLE w ADD c int;
-- sync
BEGIN;
INSERT INTO w VALUES (5, 5, 5, 5);
ALTER TABLE w DROP a;
ALTER TABLE w ADD d int;
INSERT INTO w VALUES (6, 6, 6, 6);
COMMIT;
-- sync
