-- Two labels trade names and trade back between two syncs, with a write in between.
CREATE TYPE side AS ENUM ('left', 'right');
CREATE TABLE t (id int PRIMARY KEY, s side);
INSERT INTO t VALUES (1, 'left');
-- sync
ALTER TYPE side RENAME VALUE 'left' TO 'spare';
ALTER TYPE side RENAME VALUE 'right' TO 'left';
INSERT INTO t VALUES (2, 'left');
ALTER TYPE side RENAME VALUE 'left' TO 'right';
ALTER TYPE side RENAME VALUE 'spare' TO 'left';
-- sync
