-- Generated columns arrive with their values, and never make the user's writes fail.
CREATE TABLE keyed (id int PRIMARY KEY, twice int GENERATED ALWAYS AS (n * 2) STORED, n int);
CREATE TABLE whole (n int, twice int GENERATED ALWAYS AS (n * 2) STORED);
ALTER TABLE whole REPLICA IDENTITY FULL;
CREATE TABLE later (id int PRIMARY KEY, n int);
INSERT INTO keyed (id, n) VALUES (1, 1), (2, 2);
INSERT INTO whole VALUES (1), (2);
INSERT INTO later VALUES (1, 1), (2, 2);
-- sync
UPDATE keyed SET n = 10 WHERE id = 1;
UPDATE whole SET n = 10 WHERE n = 1;
DELETE FROM whole WHERE n = 2;
ALTER TABLE later ADD twice int GENERATED ALWAYS AS (n * 2) STORED;
UPDATE later SET n = 10 WHERE id = 1;
-- sync
ALTER TABLE keyed ALTER twice DROP EXPRESSION;
UPDATE keyed SET twice = 0 WHERE id = 2;
UPDATE later SET n = 20 WHERE id = 2;
-- sync
