-- Two columns of one type trade names, with and without writes in between.
CREATE TABLE w (id int PRIMARY KEY, a text, b text);
INSERT INTO w VALUES (1, 'a1', 'b1'), (2, 'a2', 'b2');
-- sync
UPDATE w SET a = 'before' WHERE id = 1;
ALTER TABLE w RENAME a TO spare;
ALTER TABLE w RENAME b TO a;
INSERT INTO w (id, spare, a) VALUES (3, 'a3', 'b3');
ALTER TABLE w RENAME spare TO b;
INSERT INTO w (id, a, b) VALUES (4, 'b4', 'a4');
-- sync
ALTER TABLE w RENAME a TO old_a;
ALTER TABLE w ADD a text;
ALTER TABLE w RENAME id TO code;
UPDATE w SET a = 'new' WHERE code = 2;
-- sync
