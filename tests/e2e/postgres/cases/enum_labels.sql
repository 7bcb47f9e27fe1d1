-- Renaming an enum label changes rows without one change being logged.
CREATE TYPE mood AS ENUM ('sad', 'fine');
CREATE DOMAIN temper AS mood;
CREATE TABLE plain (id int PRIMARY KEY, m mood);
CREATE TABLE wrapped (id int PRIMARY KEY, ms mood[], t temper);
INSERT INTO plain VALUES (1, 'sad'), (2, 'fine');
INSERT INTO wrapped VALUES (1, '{sad,fine}', 'sad');
-- sync
ALTER TYPE mood RENAME VALUE 'sad' TO 'blue';
-- sync
ALTER TYPE mood ADD VALUE 'glad';
INSERT INTO plain VALUES (3, 'glad');
-- sync
ALTER TYPE mood RENAME VALUE 'blue' TO 'spare';
ALTER TYPE mood RENAME VALUE 'fine' TO 'blue';
ALTER TYPE mood RENAME VALUE 'spare' TO 'fine';
-- sync
ALTER TYPE mood RENAME VALUE 'glad' TO 'briefly';
INSERT INTO plain VALUES (4, 'briefly');
ALTER TYPE mood RENAME VALUE 'briefly' TO 'glad';
-- sync
