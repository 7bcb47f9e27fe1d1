-- Changing a composite type, or an enum inside it, changes how old rows print.
CREATE TYPE unit AS ENUM ('kg', 'g');
CREATE TYPE amount AS (n int, u unit);
CREATE TABLE c (id int PRIMARY KEY, one amount, many amount[]);
INSERT INTO c VALUES (1, (5, 'kg'), ARRAY[(1, 'g')::amount, NULL]), (2, NULL, NULL);
-- sync
ALTER TYPE amount ADD ATTRIBUTE note text;
-- sync
ALTER TYPE unit RENAME VALUE 'kg' TO 'kilo';
INSERT INTO c VALUES (3, (1, 'g', 'a "b", c'), '{}');
-- sync
ALTER TYPE amount DROP ATTRIBUTE n;
-- sync
