-- After orders.sql, turns `orders` into the first of many tables of its size, and makes `churn`
-- take them in turn, one for each transaction.
-- psql -v tables=500 -v rows=10000 -f small_tables.sql
ALTER TABLE orders RENAME TO orders_1;

SELECT format('CREATE TABLE orders_%s (LIKE orders_1 INCLUDING ALL)', n),
       format('INSERT INTO orders_%s SELECT * FROM new_orders(1, %s)', n, :rows)
FROM generate_series(2, :tables) AS n \gexec

CREATE OR REPLACE PROCEDURE churn(transactions integer) LANGUAGE plpgsql AS $$
DECLARE
    tables integer := (SELECT count(*) FROM pg_tables WHERE schemaname = 'public');
    name   text;
    top    bigint;
    keys   bigint[];
BEGIN
    FOR i IN 1..transactions LOOP
        SET LOCAL synchronous_commit = off;
        name := 'orders_' || 1 + i % tables;
        EXECUTE format('SELECT max(id) FROM %I', name) INTO top;
        keys := ARRAY(SELECT 1 + (random() * (top - 1))::bigint FROM generate_series(1, 70));
        EXECUTE format($sql$
            UPDATE %I
               SET status = 'shipped', amount = amount + 1, updated_at = updated_at + interval '1 s'
             WHERE id = ANY ($1) $sql$, name) USING keys[1:60];
        EXECUTE format('DELETE FROM %I WHERE id = ANY ($1)', name) USING keys[61:70];
        EXECUTE format('INSERT INTO %I SELECT * FROM new_orders($1 + 1, $1 + 30)', name) USING top;
        COMMIT;
    END LOOP;
END
$$;

VACUUM (FREEZE, ANALYZE);
