-- Rows with no key that differ only in their rescued values, the first of which is streamed.
CREATE TABLE n (day date, x numeric, f float8, doc json);
ALTER TABLE n REPLICA IDENTITY FULL;
INSERT INTO n VALUES (NULL, 0, 0, '{}');
-- sync
INSERT INTO n VALUES
    ('infinity', 0, 0, '{}'), ('-infinity', 0, 0, '{}'), (NULL, 1e-20, 0, '{}'),
    (NULL, 0, '-0', '{}'), (NULL, 0, 'NaN', '{ }');
-- sync
DELETE FROM n WHERE day = '-infinity' OR x > 0 OR f::text = '-0';
UPDATE n SET x = 1 WHERE f = 'NaN';
-- sync
