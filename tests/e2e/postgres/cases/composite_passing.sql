-- An attribute comes and goes between two syncs, so a row is logged in a form it no longer has.
CREATE TYPE amount AS (n int);
CREATE TABLE c (id int PRIMARY KEY, one amount);
INSERT INTO c VALUES (1, ROW(1));
-- sync
ALTER TYPE amount ADD ATTRIBUTE note text;
INSERT INTO c VALUES (2, (2, 'passes'));
ALTER TYPE amount DROP ATTRIBUTE note;
-- sync
