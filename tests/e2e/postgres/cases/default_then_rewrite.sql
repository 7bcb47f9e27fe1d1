-- A rewrite erases the catalog's memory of a new column's default.
CREATE TABLE s (id int PRIMARY KEY, v text);
INSERT INTO s VALUES (1, 'a'), (2, 'b');
-- sync
ALTER TABLE s ADD a int DEFAULT 7;
ALTER TABLE s ALTER a DROP DEFAULT;
VACUUM FULL s;
-- sync
CREATE DOMAIN seven AS int DEFAULT 7;
ALTER TABLE s ADD b seven;
-- sync
ALTER TABLE s ADD c int GENERATED ALWAYS AS IDENTITY;
-- sync
ALTER TABLE s ADD d float8 DEFAULT random();
ALTER TABLE s ALTER d DROP DEFAULT;
CLUSTER s USING s_pkey;
-- sync
