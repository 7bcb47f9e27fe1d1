-- A second benchmark table, unlike `orders`: narrow, mostly floating-point numbers, with a key of
-- two columns, and with changes that favour the newest rows.
-- psql -v rows=5000000 -f readings.sql
SELECT setseed(0.17);

CREATE TABLE readings (
    sensor   text NOT NULL,
    id       bigint NOT NULL,
    taken_at timestamp NOT NULL,
    celsius  double precision NOT NULL,
    humidity double precision,
    battery  real NOT NULL
);

CREATE FUNCTION new_readings(first_id bigint, last_id bigint) RETURNS SETOF readings
LANGUAGE sql AS $$
    SELECT 'sensor' || lpad((random() * 299)::integer::text, 3, '0'),
           id,
           timestamp '2024-01-01' + id * interval '1 s',
           random() * 40,
           CASE WHEN id % 5 <> 0 THEN random() END,
           random()::real
    FROM generate_series(first_id, last_id) AS id
$$;

-- Each transaction makes 100 changes: 30 updates, 30 deletes and 40 inserts. Two thirds of the
-- updates and deletes fall in the newest quarter of the table.
CREATE PROCEDURE churn(transactions integer) LANGUAGE plpgsql AS $$
DECLARE
    top  bigint := (SELECT max(id) FROM readings);
    keys bigint[];
BEGIN
    FOR i IN 1..transactions LOOP
        SET LOCAL synchronous_commit = off;
        keys := ARRAY(SELECT 1 + (sqrt(sqrt(random())) * (top - 1))::bigint
                      FROM generate_series(1, 60));
        UPDATE readings SET celsius = celsius + 0.5 WHERE id = ANY (keys[1:30]);
        DELETE FROM readings WHERE id = ANY (keys[31:60]);
        INSERT INTO readings SELECT * FROM new_readings(top + 1, top + 40);
        top := top + 40;
        COMMIT;
    END LOOP;
END
$$;

INSERT INTO readings SELECT * FROM new_readings(1, :rows);
ALTER TABLE readings ADD PRIMARY KEY (id, sensor);
VACUUM (FREEZE, ANALYZE) readings;
