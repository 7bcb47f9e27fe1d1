-- With plain inheritance each table holds only its own rows, and a child may have no identity.
CREATE TABLE parent (id int PRIMARY KEY, v text);
CREATE TABLE child (extra int, PRIMARY KEY (id)) INHERITS (parent);
CREATE TABLE bare () INHERITS (parent);
INSERT INTO parent VALUES (1, 'parent');
INSERT INTO child VALUES (1, 'child', 1), (2, 'child', 2);
INSERT INTO bare VALUES (1, 'bare'), (3, 'bare');
-- sync
UPDATE parent SET v = v || '!';
DELETE FROM parent WHERE id > 1;
-- sync
ALTER TABLE parent ADD n int DEFAULT 3;
TRUNCATE ONLY parent;
-- sync
ALTER TABLE child NO INHERIT parent;
TRUNCATE parent;
-- sync
