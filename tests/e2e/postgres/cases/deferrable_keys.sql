-- Two rows share a deferrable key in mid-statement, so it is no identity.
CREATE TABLE full_row (id int PRIMARY KEY DEFERRABLE, v text);
ALTER TABLE full_row REPLICA IDENTITY FULL;
CREATE TABLE bare (id int PRIMARY KEY DEFERRABLE INITIALLY DEFERRED, v text);
INSERT INTO full_row VALUES (1, 'a'), (2, 'b'), (3, 'b');
INSERT INTO bare VALUES (1, 'a'), (2, 'b'), (3, 'b');
-- sync
UPDATE full_row SET id = id + 1;
UPDATE bare SET id = id + 1;
-- sync
BEGIN;
SET CONSTRAINTS ALL DEFERRED;
INSERT INTO full_row VALUES (2, 'twin');
DELETE FROM full_row WHERE v = 'a';
COMMIT;
-- sync
