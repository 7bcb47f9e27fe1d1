-- A small shop: 1,000 customers, 5 products and 50,000 orders.
SELECT setseed(0.1);

CREATE TABLE customers (
    id      integer PRIMARY KEY,
    email   text NOT NULL,
    country text NOT NULL
);

CREATE TABLE products (
    id    integer PRIMARY KEY,
    name  text NOT NULL,
    price numeric(8, 2) NOT NULL
);

CREATE TABLE orders (
    id          bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    customer_id integer NOT NULL REFERENCES customers,
    product_id  integer NOT NULL REFERENCES products,
    quantity    integer NOT NULL,
    status      text NOT NULL DEFAULT 'new',
    created_at  timestamptz NOT NULL DEFAULT now()
);

INSERT INTO customers
SELECT id, 'customer' || id || '@example.com', (ARRAY['BR', 'DE', 'IN', 'JP', 'US'])[1 + id % 5]
FROM generate_series(1, 1000) AS id;

INSERT INTO products
VALUES (1, 'Tent', 249.00), (2, 'Stove', 59.90), (3, 'Boots', 139.50), (4, 'Map', 12.00),
       (5, 'Compass', 24.95);

INSERT INTO orders (customer_id, product_id, quantity, status, created_at)
SELECT random(1, 1000), random(1, 5), random(1, 3),
       CASE WHEN n % 100 = 0 THEN 'cancelled' WHEN n > 49000 THEN 'new' ELSE 'shipped' END,
       now() - (50000 - n) * interval '10 minutes'
FROM generate_series(1, 50000) AS n;
