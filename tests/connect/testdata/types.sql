CREATE EXTENSION hstore;
CREATE TABLE types (
	id bigint PRIMARY KEY,
	price numeric(12, 2), ratio numeric, whole numeric(20, 0), weight real, length double precision,
	day date, milli timestamp(3), micro timestamp(6), zoned timestamptz, opens time(3), takes interval,
	note text, blob bytea, uuid uuid, flag boolean, counts int[], labels hstore
);
-- Long values are kept outside the row, and an update that leaves them alone does not repeat them.
CREATE TABLE long (id int PRIMARY KEY, n int, note text, blob bytea, notes text[], counts int[], uuids uuid[], labels hstore);
ALTER TABLE long ALTER note SET STORAGE EXTERNAL, ALTER blob SET STORAGE EXTERNAL, ALTER notes SET STORAGE EXTERNAL,
	ALTER counts SET STORAGE EXTERNAL, ALTER uuids SET STORAGE EXTERNAL, ALTER labels SET STORAGE EXTERNAL;
INSERT INTO long VALUES (1, 1, repeat('x', 2100), repeat('x', 2100)::bytea, ARRAY[repeat('x', 2100)],
	array_fill(1, ARRAY[600]), array_fill('123e4567-e89b-12d3-a456-426614174000'::uuid, ARRAY[130]), hstore('a', repeat('x', 2100)));

INSERT INTO types VALUES (
	9007199254740993,
	-1234.50, 0.000000000000000000012345678901234567890, 18446744073709551615, 0.1, 0.1,
	'1969-07-20', '1969-12-31 23:59:59.999', '2026-03-01 09:30:00.123456', '2026-03-01 09:30:00.123456+02', '09:30:00.250', '36 hours',
	E'a "b"\n<ü> 😀', '\x00ff', '123e4567-e89b-12d3-a456-426614174000', true, '{1,NULL,-3}', 'a=>1'
);

-- The connector starts here.
INSERT INTO types (id) VALUES (2);
INSERT INTO types (id, day, milli, micro, zoned) VALUES (3, 'infinity', 'infinity', '-infinity', 'infinity');
UPDATE long SET n = 2;
