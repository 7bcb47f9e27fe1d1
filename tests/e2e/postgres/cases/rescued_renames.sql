-- Rescued values follow their column through renames, and leave with it.
CREATE TABLE r (id int PRIMARY KEY, a date, b date, n numeric);
INSERT INTO r VALUES (1, 'infinity', '2024-01-01', 'NaN'), (2, NULL, '-infinity', 1);
-- sync
ALTER TABLE r RENAME n TO m;
-- sync
ALTER TABLE r RENAME a TO spare;
ALTER TABLE r RENAME b TO a;
ALTER TABLE r RENAME spare TO b;
-- sync
ALTER TABLE r DROP a;
-- sync
ALTER TABLE r ADD a date;
-- sync
ALTER TABLE r ALTER m TYPE text;
-- sync
