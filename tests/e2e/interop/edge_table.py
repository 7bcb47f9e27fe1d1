"""A source table whose values lie where bounds and partition transforms tend to go wrong."""

from readers import Filter

COLUMNS = {
    "small": "int",
    "big": "bigint",
    "amount": "numeric(9, 2)",
    "name": "text",
    "day": "date",
    "at": "timestamp",
    "at_utc": "timestamptz",
    "raw": "bytea",
    "token": "uuid",
    "flag": "boolean",
    "ratio": "float8",
    "tags": "text[]",
}

# Row `id` takes its values from line `id % 6`, the last of which is all nulls.
_VALUES = r"""
    (0, -11, -5000000001, -10.01, '', '1900-02-28', '1900-02-28 23:00',
     '1955-11-05 06:15Z', '\x', 'f79c3e09-677c-4bbd-a479-3f349cb785e7', true, -1.5, '{}'),
    (1, -1, -1, -0.01, 'a/b=c d%', '1969-12-31', '1969-12-31 23:59:59.999999',
     '1969-12-31 23:59:59.999999Z', '\x00ff', '00000000-0000-0000-0000-000000000001', false, 0,
     '{a,NULL}'),
    (2, 0, 0, 0, 'longer than sixteen characters', '1970-01-01', '1970-01-01 00:00',
     '1970-01-01 00:00Z', '\x7f', '7fffffff-ffff-ffff-ffff-ffffffffffff', true, 2.25, '{b}'),
    (3, 10, 5000000000, 1.28, 'é日本😀語', '2024-02-29', '2024-02-29 12:30:00.000501',
     '2024-03-01 01:30:00.000501+05', '\x80010203', '80000000-0000-0000-0000-000000000000', false,
     'NaN', '{é}'),
    (4, 2147483647, 9007199254740993, 9999999.99, repeat('😀', 17), '2262-12-31',
     '2100-01-01 00:00', '2100-01-01 00:00Z', '\xffffffffffffffffffffffffffffffffff',
     '123e4567-e89b-12d3-a456-426614174000', true, 1e10, '{c,d}')
"""


def create(source, *tables):
    """Tables with the ids 1 to 60. More rows can be taken from the view `supply`."""
    columns = ", ".join(f"{name} {kind}" for name, kind in COLUMNS.items())
    source.run(
        f"CREATE TEMP TABLE lines (line int, {columns}); INSERT INTO lines VALUES {_VALUES}",
        f"CREATE TEMP VIEW supply AS SELECT id, {', '.join(COLUMNS)}"
        " FROM generate_series(1, 1000) id LEFT JOIN lines ON line = id % 6",
    )
    for table in tables:
        source.run(
            f"CREATE TABLE {table} (id int PRIMARY KEY, {columns});"
            f"INSERT INTO {table} SELECT * FROM supply WHERE id <= 60"
        )


def change(source, table, step):
    """Deletes some rows, gives others another line's values, and adds one. `step` is from 0."""
    names = ", ".join(COLUMNS)
    source.run(
        f"DELETE FROM {table} WHERE id % 13 = {step};"
        f"UPDATE {table} t SET ({names}) = (SELECT {names} FROM supply WHERE id = t.id + 1)"
        f" WHERE id % 17 = {step};"
        f"INSERT INTO {table} SELECT * FROM supply WHERE id = {100 + step}"
    )


def filters(version, columns, operators=("=",)):
    """For each column, IS NULL and a comparison with each value that it has."""
    result = []
    for column in columns:
        values = sorted({row[column] for row in version.rows} - {None, "NaN"})
        result.append(Filter(column, "=", None))
        result += [Filter(column, operator, value) for operator in operators for value in values]
    return result
