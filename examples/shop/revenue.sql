SELECT products.name AS product, count(*) AS orders, sum(quantity * price) AS revenue
FROM shop_public.orders
JOIN shop_public.products ON products.id = orders.product_id
GROUP BY product
ORDER BY revenue DESC;
