-- A day in the shop, as one transaction.
UPDATE orders SET status = 'shipped' WHERE status = 'new';
DELETE FROM orders WHERE status = 'cancelled';
INSERT INTO products VALUES (6, 'Kayak', 899.00);
INSERT INTO orders (customer_id, product_id, quantity) SELECT id, 6, 1 FROM customers WHERE id <= 200;
