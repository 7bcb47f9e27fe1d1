-- ALTER TYPE with USING rewrites values although the type stays, or comes back.
CREATE TABLE w (id int PRIMARY KEY, n int, t text);
INSERT INTO w VALUES (1, 5, 'a'), (2, 6, 'b');
-- sync
ALTER TABLE w ALTER n TYPE int USING n + 1;
-- sync
ALTER TABLE w ALTER id TYPE int USING id + 1;
UPDATE w SET t = 'c' WHERE id = 2;
-- sync
ALTER TABLE w ALTER n TYPE text USING n || '0';
INSERT INTO w VALUES (9, '90', 'd');
ALTER TABLE w ALTER n TYPE int USING n::int;
-- sync
BEGIN;
TRUNCATE w;
INSERT INTO w VALUES (1, 1, 'e');
ALTER TABLE w ALTER t TYPE text USING upper(t);
COMMIT;
-- sync
ALTER TABLE w ALTER t TYPE text USING t || '!';
VACUUM FULL w;
-- sync
