"""Draws writes and schema changes for several tables. A seed always gives the same statements."""

import itertools
from dataclasses import dataclass, field

from odd_values import ARRAYS, TYPES, USER_TYPES, literal

VALUES = {name: values for name, (_, values) in TYPES.items()} | ARRAYS
VALUES["grade"] = []  # An enum whose labels change.
KINDS = ["keyed", "two_keys", "indexed", "keyless", "partitioned", "bare", "unlogged"]
IDS_PER_PART = 100
SET_UP = """
    CREATE TYPE grade AS ENUM ('low', 'high');
    CREATE FUNCTION large_text(first int) RETURNS text IMMUTABLE LANGUAGE sql
    AS $$ SELECT string_agg(md5(x::text), '') FROM generate_series(first, first + 200) x $$
"""


@dataclass
class Table:
    name: str
    kind: str
    columns: dict[str, str] = field(default_factory=dict)
    # Ids are drawn from these ranges. A partitioned table has a named partition for each.
    parts: dict[int, str] = field(default_factory=lambda: {0: "", 1: ""})
    # PostgreSQL refuses updates from the loss of an identity until Tarn unpublishes the table.
    takes_updates: bool = True


class Workload:
    def __init__(self, source, random):
        self._source = source
        self._random = random
        self._numbers = itertools.count()
        self._labels = ["low", "high"]
        self.tables = []
        self._run(USER_TYPES + SET_UP)
        for kind in ["keyed", "keyless", "partitioned", *random.sample(KINDS, 2)]:
            self._run(self._create(kind))

    def step(self):
        """Runs one transaction."""
        draw = self._random.random()
        if draw < 0.03:
            self._run(f"VACUUM FULL {self._table().name}")
        elif draw < 0.25:
            table = self._table()
            self._run(self._write(table), self._change_schema(table), self._write(self._table()))
        elif draw < 0.3:
            undone = [self._write(self._table()), "SAVEPOINT p", self._write(self._table())]
            self._run("BEGIN", *undone, "ROLLBACK TO p", self._random.choice(["COMMIT", "ABORT"]))
        else:
            self._run(*(self._write(self._table()) for _ in range(self._random.randint(1, 5))))

    def note_sync(self):
        for table in self.tables:
            table.takes_updates = True

    def _run(self, *statements):
        text = ";\n".join(statements)
        print(text + ";\n")
        self._source.run(text)

    def _table(self):
        return self._random.choice(self.tables)

    def _name(self, prefix):
        return f"{prefix}{next(self._numbers)}"

    def _type(self):
        usual = ["text", "integer", "numeric", "date", "grade", *ARRAYS]
        return self._random.choice(usual if self._random.random() < 0.5 else list(VALUES))

    def _id(self, table):
        part = self._random.choice(list(table.parts))
        return part * IDS_PER_PART + self._random.randrange(30)

    def _value(self, type_name):
        if type_name == "text" and self._random.random() < 0.3:  # Large enough for TOAST.
            return f"large_text({self._random.randrange(1000)})"
        values = self._labels if type_name == "grade" else VALUES[type_name]
        return f"{literal(self._random.choice([*values, None]))}::{type_name}"

    def _create(self, kind):
        table = Table(self._name("t"), kind)
        table.columns = {self._name("c"): each for each in ("text", self._type(), self._type())}
        self.tables.append(table)
        name = table.name
        columns = "id int NOT NULL, zone text NOT NULL DEFAULT 'z', " + ", ".join(
            f"{column} {type_name}" for column, type_name in table.columns.items()
        )
        create = {
            "keyed": f"TABLE {name} ({columns}, PRIMARY KEY (id))",
            "two_keys": f"TABLE {name} ({columns}, PRIMARY KEY (zone, id))",
            "indexed": f"TABLE {name} ({columns}, CONSTRAINT {name}_id UNIQUE (id));"
            f" ALTER TABLE {name} REPLICA IDENTITY USING INDEX {name}_id",
            "keyless": f"TABLE {name} ({columns}); ALTER TABLE {name} REPLICA IDENTITY FULL",
            "partitioned": f"TABLE {name} ({columns}, PRIMARY KEY (id)) PARTITION BY RANGE (id)",
            "bare": f"TABLE {name} ({columns})",
            "unlogged": f"UNLOGGED TABLE {name} ({columns}, PRIMARY KEY (id))",
        }[kind]
        parts = [self._add_part(table, part) for part in (0, 1) if kind == "partitioned"]
        return "; ".join([f"CREATE {create}", *parts, self._insert(table, 10)])

    def _insert(self, table, count):
        rows = [
            ", ".join([str(self._id(table)), *map(self._value, table.columns.values())])
            for _ in range(count)
        ]
        values = ", ".join(f"({row})" for row in [*rows, rows[0]])
        columns = ", ".join(["id", *table.columns])
        return f"INSERT INTO {table.name} ({columns}) VALUES {values} ON CONFLICT DO NOTHING"

    def _write(self, table):
        draw, name = self._random.random(), table.name
        if draw < 0.35 or not table.takes_updates:
            return self._insert(table, self._random.randint(1, 4))
        some = f"id % 5 = {self._random.randrange(5)}"
        if draw < 0.65:
            column = self._random.choice(list(table.columns))
            return f"UPDATE {name} SET {column} = {self._value(table.columns[column])} WHERE {some}"
        one = f"(tableoid, ctid) = (SELECT tableoid, ctid FROM {name} WHERE {some} LIMIT 1)"
        if draw < 0.8:
            new = self._id(table)
            free = f"NOT EXISTS (SELECT FROM {name} WHERE id = {new})"
            return f"UPDATE {name} SET id = {new} WHERE {one} AND {free}"
        if draw < 0.98:
            return f"DELETE FROM {name} WHERE {one if draw < 0.93 else some}"
        return f"TRUNCATE {name}"

    def _change_schema(self, table):
        changes = [self._add_column, self._rename_column, self._retype_column, self._drop_column]
        changes += [*changes, self._change_enum, self._change_tables]
        if table.kind == "partitioned":
            changes += [self._change_partitions] * 8
        if table.kind in ("keyed", "keyless"):
            changes += [self._change_identity] * 2
        return self._random.choice(changes)(table)

    def _add_column(self, table, column=None):
        column, type_name = column or self._name("c"), self._type()
        table.columns[column] = type_name
        default = f" DEFAULT {self._value(type_name)}" if self._random.random() < 0.4 else ""
        return f"ALTER TABLE {table.name} ADD {column} {type_name}{default}"

    def _rename_column(self, table):
        old, other = self._random.choices(list(table.columns), k=2)
        new = self._name("c")
        renames = [(old, new)] if old == other else [(old, new), (other, old), (new, other)]
        for before, after in renames:
            table.columns[after] = table.columns.pop(before)
        return "; ".join(f"ALTER TABLE {table.name} RENAME {a} TO {b}" for a, b in renames)

    def _retype_column(self, table):
        column = self._random.choice(list(table.columns))
        new = self._random.choice([table.columns[column], "text", self._type()])
        table.columns[column] = new
        mixed = f"CASE WHEN id % 2 = 0 THEN {self._value(new)} ELSE {self._value(new)} END"
        using = f"{column}::text" if new == "text" else mixed
        alter = f"ALTER TABLE {table.name} ALTER {column}"
        return f"{alter} DROP DEFAULT; {alter} TYPE {new} USING {using}"

    def _drop_column(self, table):
        column = self._random.choice(list(table.columns))
        del table.columns[column]
        drop = f"ALTER TABLE {table.name} DROP {column}"
        if len(table.columns) < 2 or self._random.random() < 0.4:
            return f"{drop}; {self._add_column(table, column)}"
        return drop

    def _change_enum(self, _):
        old = self._labels.pop(0)
        self._labels.append(self._name("label"))
        return f"ALTER TYPE grade RENAME VALUE '{old}' TO '{self._labels[-1]}'"

    def _change_identity(self, table):
        identities = ["FULL", "NOTHING", *(["DEFAULT"] if table.kind == "keyed" else [])]
        identity = self._random.choice(identities)
        table.takes_updates = identity != "NOTHING"
        return f"ALTER TABLE {table.name} REPLICA IDENTITY {identity}"

    def _change_tables(self, table):
        other, old = self._table(), table.name
        change = self._random.choice(["rename", "swap", "replace"])
        if change == "replace":
            self.tables.remove(table)
            create = self._create(self._random.choice(KINDS))
            created = self.tables[-1]
            made_as, created.name = created.name, old
            return f"{create}; DROP TABLE {old}; ALTER TABLE {made_as} RENAME TO {old}"
        table.name = self._name("t")
        renames = [(old, table.name)]
        if change == "swap" and other is not table:
            renames += [(other.name, old), (table.name, other.name)]
            table.name, other.name = other.name, old
        return "; ".join(f"ALTER TABLE {a} RENAME TO {b}" for a, b in renames)

    def _add_part(self, table, part):
        table.parts[part] = self._name("part")
        return f"CREATE TABLE {table.parts[part]} PARTITION OF {table.name} {_bounds(part)}"

    def _change_partitions(self, table):
        part = self._random.randrange(4)
        if part not in table.parts:
            return self._add_part(table, part)
        name, draw = table.parts[part], self._random.random()
        if draw < 0.4 and len(table.parts) > 1:
            del table.parts[part]
            return f"DROP TABLE {name}"
        if draw < 0.7:
            return f"TRUNCATE {name}"
        return (
            f"ALTER TABLE {table.name} DETACH PARTITION {name};"
            f" DELETE FROM {name} WHERE id % 2 = 0;"
            f" ALTER TABLE {table.name} ATTACH PARTITION {name} {_bounds(part)}"
        )


def _bounds(part):
    return f"FOR VALUES FROM ({part * IDS_PER_PART}) TO ({(part + 1) * IDS_PER_PART})"
