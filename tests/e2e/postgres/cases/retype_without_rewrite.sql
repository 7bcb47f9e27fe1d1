-- Retypes that leave the table's file alone, yet change how its values print.
CREATE TABLE w (id int PRIMARY KEY, net cidr, n int, t varchar(5));
INSERT INTO w VALUES (1, '192.0.2.1/32', -1, 'a');
-- sync
ALTER TABLE w ALTER net TYPE inet;
-- sync
ALTER TABLE w ALTER n TYPE oid;
-- sync
INSERT INTO w VALUES (2, NULL, 2, 'b');
ALTER TABLE w ALTER t TYPE text;
INSERT INTO w VALUES (3, NULL, 3, 'longer than five');
-- sync
