-- An unlogged table sends no changes, and can become logged.
CREATE UNLOGGED TABLE u (id int PRIMARY KEY, v text);
INSERT INTO u VALUES (1, 'a'), (2, 'b');
-- sync
UPDATE u SET v = 'changed' WHERE id = 1;
DELETE FROM u WHERE id = 2;
-- sync
INSERT INTO u VALUES (3, 'unlogged');
ALTER TABLE u SET LOGGED;
INSERT INTO u VALUES (4, 'logged');
-- sync
DELETE FROM u WHERE id = 3;
-- sync
