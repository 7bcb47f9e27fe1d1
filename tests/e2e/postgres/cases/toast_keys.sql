-- The key itself is large enough to be stored out of line.
CREATE TABLE t (code text PRIMARY KEY, n int, big text);
ALTER TABLE t ALTER code SET STORAGE EXTERNAL, ALTER big SET STORAGE EXTERNAL;
INSERT INTO t VALUES (repeat('a', 2400), 0, repeat('x', 9000)), (repeat('b', 2400), 0, repeat('y', 9000));
-- sync
BEGIN;
UPDATE t SET code = 'spare' WHERE big LIKE 'x%';
UPDATE t SET code = repeat('a', 2400) WHERE big LIKE 'y%';
UPDATE t SET code = repeat('b', 2400) WHERE code = 'spare';
COMMIT;
-- sync
DELETE FROM t WHERE code LIKE 'a%';
-- sync
