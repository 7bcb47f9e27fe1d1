-- Schema changes that are rolled back leave no trace, even inside a transaction that commits.
CREATE TABLE w (id int PRIMARY KEY, v text);
INSERT INTO w VALUES (1, 'a');
-- sync
BEGIN;
INSERT INTO w VALUES (2, 'b');
SAVEPOINT p;
ALTER TABLE w DROP v, ADD n int DEFAULT 1;
TRUNCATE w;
INSERT INTO w VALUES (3, 3);
ROLLBACK TO p;
INSERT INTO w VALUES (4, 'd');
COMMIT;
-- sync
