-- shop.jsonl is what Debezium's PostgreSQL connector wrote for this script. tests/connect/capture.sh records it.
CREATE TABLE customers (id int PRIMARY KEY, name text NOT NULL, country text NOT NULL);
CREATE TABLE orders (id bigint PRIMARY KEY, customer_id int NOT NULL, amount numeric(12, 2) NOT NULL);
INSERT INTO customers VALUES (1, 'ada', 'GB'), (2, 'bob', 'FR');
INSERT INTO orders VALUES (10, 1, 19.99), (11, 1, 5.01), (12, 2, 100.00);

-- The connector starts here.
INSERT INTO customers VALUES (3, 'zoë', 'NL');
INSERT INTO orders VALUES (13, 3, 0.10);
UPDATE orders SET amount = 24.99 WHERE id = 10;
UPDATE orders SET customer_id = 2 WHERE id = 11;
DELETE FROM orders WHERE id = 12;
UPDATE customers SET country = 'FR' WHERE id = 3;
UPDATE orders SET id = 14 WHERE id = 10;
