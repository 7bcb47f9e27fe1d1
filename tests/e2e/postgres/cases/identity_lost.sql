-- A table loses its identity and regains it. Once Tarn has seen that, the user can write again.
CREATE TABLE i (id int PRIMARY KEY, v text);
INSERT INTO i VALUES (1, 'a'), (2, 'b'), (3, 'c');
-- sync
ALTER TABLE i DROP CONSTRAINT i_pkey;
INSERT INTO i VALUES (1, 'twin');
-- sync
UPDATE i SET v = 'changed' WHERE id = 2;
DELETE FROM i WHERE v = 'a';
-- sync
DELETE FROM i WHERE id = 3;
ALTER TABLE i ADD PRIMARY KEY (id);
-- sync
UPDATE i SET id = 5 WHERE id = 1;
-- sync
