"""Statements from a seed, in spellings that mislead whatever splits SQL by searching its text.

Each has one right result: a join that picks the new values of a row matches it at most once.
"""

import random
from dataclasses import dataclass, field

from sql_sessions import quoted

TABLE_NAMES = ["plain", "Order Lines", "select", 'say "when"', "a.b", "it's", "semi;colon", "using"]
COLUMN_NAMES = [
    *["amount", "where", "set", "from", "when", "then", "values", "returning", "MixedCase"],
    *[
        "two words",
        'a"b',
        "x.y",
        "--",
        "/*",
        "$$",
        "(",
        "a,b",
        "é名",
        "file_row_number",
        "filename",
    ],
]
TYPES = ["INTEGER", "BIGINT", "VARCHAR", "DECIMAL(12,2)", "DATE", "BOOLEAN", "INTEGER[]"]
STRINGS = [
    *[
        "''",
        "'it''s'",
        "'; DROP TABLE plain; --'",
        "' WHERE '",
        "'/* open'",
        "')'",
        "'\\'",
        "'é\n'",
    ],
    *[r"E'\' FROM ; '", r"e'a\\'", r"E'\n WHEN MATCHED'"],
    *["$$ ' ; RETURNING * $$", "$q$ $$ USING ( $q$", '$$"$$'],
]
COMMENTS = [
    *["/* WHERE ; */", "/* a /* nested ' */ SET ( */", '/*"*/', "/**/"],
    *["-- FROM 'x ;\n", "-- /* $$\n", "--\r\n"],
]


@dataclass
class Table:
    name: str
    # The types by name. The first is an integer that is not NULL, and is never altered.
    columns: dict[str, str] = field(default_factory=dict)

    @property
    def key(self):
        return quoted(next(iter(self.columns)))


class Statements:
    """In the text that its methods build, `~` marks a gap that may hold a comment."""

    def __init__(self, seed, schema):
        self._random = random.Random(seed)
        self._schema = schema
        self.tables = []
        for name in self._random.sample(TABLE_NAMES, 3):
            key, *others = self._random.sample(COLUMN_NAMES, 5)
            types = {key: "INTEGER", others[0]: "VARCHAR"}
            self.tables.append(Table(name, types | {c: self._pick(*TYPES) for c in others[1:]}))

    def definition(self, table):
        """Does not end the statement, so that options can follow."""
        columns = [f"{quoted(name)}~{kind}" for name, kind in table.columns.items()]
        columns[0] += "~NOT NULL"
        columns[1] += f"~DEFAULT~{self._pick(*STRINGS)}"
        return self._spaced(f"CREATE~TABLE~{quoted(table.name)}~({',~'.join(columns)})")

    def filling(self, table):
        return self._spelled(self._fill(table))

    def change(self):
        """An INSERT, UPDATE, DELETE or MERGE. A few break NOT NULL."""
        target, source = self._pick(*self.tables), self._pick(*self.tables)
        kinds = [self._fill, self._insert_values, self._update, self._delete]
        joins = [
            self._insert_query,
            self._update_from,
            self._delete_using,
            self._merge,
            self._merge,
        ]
        kind = self._pick(*kinds, *joins)
        return self._spelled(kind(target, source) if kind in joins else kind(target))

    def view(self, name):
        """The statement that makes a view of two tables, with the integer columns `k` and `n`."""
        left, right = self._pick(*self.tables), self._pick(*self.tables)
        a, b = f"a.{left.key}", f"b.{right.key}"
        first = f"{self._name(left)}~a"
        second = f"{self._name(right)}~b"
        join = self._pick("", "LEFT~", "RIGHT~", "FULL~") + "JOIN"
        query = self._pick(
            f"SELECT~{a},~{b}~FROM~{first}~{join}~{second}~ON~{a} = {b} + {self._pick(0, 1)}"
            f"~AND~{b} < {self._random.randrange(60)}",
            f"SELECT~{a},~count(*)::INT~FROM~{first}~WHERE~{self._condition(left, 'a')}~GROUP~BY~1",
            f"SELECT~{a},~0~FROM~{first}~UNION~ALL~SELECT~{b},~{b}~FROM~{second}",
            f"WITH~w~AS~(SELECT~{a}~AS~k~FROM~{first})~FROM~w,~w~o~WHERE~w.k = o.k + 2",
        )
        return self._spelled(f"CREATE~OR~REPLACE~VIEW~{name}~(k,~n)~AS~{query}")

    def query(self, view):
        """Reads a view that `view()` made, alone or with a table."""
        table, number = self._pick(*self.tables), self._random.randrange(50)
        column = self._pick("v.k", "v.n", "v.k::TINYINT", "v.n + 1")
        test = self._pick(f"= {number}", f"< {number}", f"IN~({number},~9)", "IS~NULL")
        join = f"{self._pick('', 'LEFT~')}JOIN~{self._name(table)}~t~ON~t.{table.key} = v.k"
        source = self._pick(f"{view}~v", f"{view}~v~{join}")
        where = self._pick("", *[f"~WHERE~{column}~{test}"] * 4)
        return self._spelled(
            f"SELECT~{self._pick('count(*)', '*', '*')}~FROM~{source}{where}~ORDER~BY~ALL"
        )

    def alteration(self):
        table = self._pick(*self.tables)
        start = f"ALTER~TABLE~{self._name(table)}~"
        old = self._pick(*list(table.columns)[1:])
        new = self._pick(*(name for name in COLUMN_NAMES if name not in table.columns))
        word = self._pick("", "COLUMN~")
        match self._pick("add", "add", "drop", "rename", "retype", "move"):
            case "drop" if len(table.columns) > 3:
                del table.columns[old]
                return self._spelled(f"{start}DROP~{word}{quoted(old)}")
            case "rename":
                table.columns = {new if c == old else c: t for c, t in table.columns.items()}
                return self._spelled(f"{start}RENAME~{word}{quoted(old)}~TO~{quoted(new)}")
            case "retype" if table.columns[old] == "INTEGER":
                table.columns[old] = kind = self._pick("BIGINT", "VARCHAR")
                return self._spelled(f"{start}ALTER~{word}{quoted(old)}~TYPE~{kind}")
            case "move":
                taken = [each.name for each in self.tables]
                table.name = self._pick(*(name for name in TABLE_NAMES if name not in taken))
                return self._spelled(f"{start}RENAME~TO~{quoted(table.name)}")
        table.columns[new] = kind = self._pick(*TYPES)
        default = f"~DEFAULT~{self._pick(*STRINGS[:8])}" if kind == "VARCHAR" else ""
        return self._spelled(f"{start}ADD~{word}{quoted(new)}~{kind}{self._pick('', default)}")

    def _fill(self, table):
        start = self._random.randrange(40)
        values = ["i", *(self._value(kind, "i") for kind in list(table.columns.values())[1:])]
        query = f"SELECT~{',~'.join(values)}~FROM~range({start}, {start + 15})~AS~r(i)"
        return f"INSERT~INTO~{self._name(table)}~{self._pick(query, f'({query})')}"

    def _insert_values(self, table):
        names = self._some_columns(table)

        def cell(name):
            number = str(self._random.randrange(50))
            return self._pick("DEFAULT", *[self._value(table.columns[name], number)] * 4)

        keys = [self._pick("NULL", *map(str, range(25))) for _ in range(self._pick(1, 2, 3))]
        rows = ",~".join(f"({',~'.join([*map(cell, names), key])})" for key in keys)
        columns = ",~".join([*map(quoted, names), table.key])
        return f"INSERT~INTO~{self._name(table)}~({columns})~VALUES~{rows}"

    def _insert_query(self, table, source):
        prefix, rows = self._source(source)
        cells = [
            f"{self._value(table.columns[name], 's.n')}~AS~{quoted(name)}"
            for name in self._some_columns(table)
        ]
        query = f"SELECT~{',~'.join(cells)},~s.k~AS~{table.key}~FROM~{rows}~WHERE~s.k % 3 = 0"
        start = f"INSERT~INTO~{self._name(table)}~BY~NAME~"
        return self._pick(prefix + start + query, start + prefix + query)

    def _update(self, table):
        target, row = self._target(table)
        assignments = self._assignments(table, f"{row}.{table.key}")
        where = self._pick("", *[f"~WHERE~{self._condition(table, row)}"] * 5)
        return f"UPDATE~{target}~SET~{assignments}{where}"

    def _update_from(self, table, source):
        (target, row), (prefix, rows) = self._target(table), self._source(source)
        return (
            f"{prefix}UPDATE~{target}~SET~{self._assignments(table, 's.n')}~FROM~{rows}"
            f"~WHERE~{row}.{table.key} = s.k~AND~{self._condition(table, row)}"
        )

    def _delete(self, table):
        target, row = self._target(table)
        both = f"{self._condition(table, row)}~AND~{self._condition(table, row)}"
        return f"DELETE~FROM~{target}{self._pick('', *[f'~WHERE~{both}'] * 12)}"

    def _delete_using(self, table, source):
        (target, row), (prefix, rows) = self._target(table), self._source(source)
        # A row may match several times, and still counts once.
        matches = f"{row}.{table.key} // 2 = s.k // 2~AND~s.k % 7 < 2"
        return f"{prefix}DELETE~FROM~{target}~USING~{rows}~WHERE~{matches}"

    def _merge(self, table, source):
        (target, row), (prefix, rows) = self._target(table), self._source(source)
        key, name = f"{row}.{table.key}", self._some_columns(table)[0]
        values = f"s.k,~{self._value(table.columns[name], 's.n')}"
        insert = f"INSERT~({table.key},~{quoted(name)})~VALUES~({values})"
        update = f"UPDATE~SET~{self._assignments(table, 's.n')}"
        update_alone = f"UPDATE~SET~{self._assignments(table, key)}"
        conditional = [
            f"MATCHED~AND~{self._condition(table, row, subqueries=False)}~THEN~DELETE",
            "MATCHED~AND~CASE~WHEN~s.n > 20~THEN~true~END~THEN~DO~NOTHING",
            f"MATCHED~AND~s.k % 2 = 0~THEN~UPDATE~SET~{self._assignments(table, key)}",
            f"NOT~MATCHED~AND~s.k % 4 = 1~THEN~INSERT~({table.key})~VALUES~(s.n)",
            f"NOT~MATCHED~BY~SOURCE~AND~{key} % 5 = 0~THEN~DELETE",
        ]
        final = [
            f"MATCHED~THEN~{update}",
            f"NOT~MATCHED{self._pick('', '~BY~TARGET')}~THEN~{insert}",
            f"NOT~MATCHED~BY~SOURCE~THEN~{update_alone}",
        ]
        clauses = self._random.sample(conditional, self._pick(0, 1, 2, 3))
        clauses += self._random.sample(final, self._pick(1, 2))
        whens = "".join(f"~WHEN~{clause}" for clause in clauses)
        return f"{prefix}MERGE~INTO~{target}~USING~{rows}~ON~{key} = s.k{whens}"

    def _source(self, table):
        """A WITH clause or none, and a relation `s` of distinct keys `k` with numbers `n`."""
        query = (
            f"SELECT~o.{table.key} + {self._pick(0, 0, 3)}~AS~k,"
            f"~(sum(o.{table.key}) % 50)::INT~AS~n"
            f"~FROM~{self._name(table)}~o~WHERE~{self._condition(table, 'o')}~GROUP~BY~ALL"
        )
        name = quoted(self._pick("update", "merge into", "rows"))
        return self._pick(
            ("", f"({query})~AS~s"),
            (f"WITH~s~AS~({query})~", "s"),
            (f"WITH~one~AS~MATERIALIZED~({query}),~{name}(k, n)~AS~(FROM~one)~", f"{name}~s"),
        )

    def _target(self, table):
        """The table as a statement names it, and what the statement's expressions call a row."""
        alias = self._pick("t", '"set"', '"a b"')
        name = self._name(table)
        return self._pick(
            (name, quoted(table.name)), (f"{name}~AS~{alias}", alias), (f"{name}~{alias}", alias)
        )

    def _assignments(self, table, number):
        pairs = [
            f"{quoted(name)}~=~{self._pick('DEFAULT', *[self._value(kind, number)] * 7)}"
            for name in self._some_columns(table)
            for kind in [table.columns[name]]
        ]
        if self._random.random() < 0.2:
            pairs.append(f"{table.key} = {self._pick('NULL', *[f'({number} + 7) % 50'] * 5)}")
        return ",~".join(pairs)

    def _condition(self, table, row, subqueries=True):
        key, number = f"{row}.{table.key}", self._random.randrange(50)
        name = self._some_columns(table)[0]
        cell, value = f"{row}.{quoted(name)}", self._value(table.columns[name], str(number))
        other = self._pick(*self.tables)
        inner, inner_key = f"FROM~{self._name(other)}~i", f"i.{other.key}"
        simple = [
            f"{key} % 3 = {number % 3}",
            f"{key}~BETWEEN~{number}~AND~{number + 15}",
            f"({key} < {number}~OR~{cell}~IS~NULL)",
            f"{cell}~IS~DISTINCT~FROM~{value}",
            f"{cell} {self._pick('<', '>=', '<>')} {value}",
        ]
        nested = [
            f"{self._pick('', 'NOT~')}EXISTS~(SELECT~1~{inner}~WHERE~{inner_key} = {key} + 1)",
            f"{key}~IN~(WITH~w~AS~(SELECT~{inner_key} * 2~{inner})~FROM~w)",
            f"(SELECT~count(*)~{inner}~WHERE~{inner_key} < {key}) % 2 = 0",
        ]
        return self._pick(*simple, *(nested if subqueries else []))

    def _value(self, kind, number):
        """An expression of that type, made from the integer expression `number`."""
        first, second = self._pick(*STRINGS), self._pick(*STRINGS)
        choices = {
            "INTEGER": [f"({number} * 7 % 31)", f"len({first})", f"greatest({number},~9)"],
            "BIGINT": [f"({number} + 9007199254740993)", f"({number} - (SELECT~9~WHERE~true))"],
            "VARCHAR": [first, f"({first}~||~{number})", f"trim(BOTH~{first}~FROM~{second})"],
            "DECIMAL(12,2)": [f"({number} * 1.005)", "-0.01"],
            "DATE": [f"(DATE~'1969-12-15' + {number}::INT)", "'2024-02-29'::DATE"],
            "BOOLEAN": [f"({number}~IS~DISTINCT~FROM~{number} // 2 * 2)", "true"],
            "INTEGER[]": [f"[{number},~NULL,~2]", f"[x~FOR~x~IN~[1, 20]~IF~x < {number}]"],
        }[kind]
        value = self._pick(*choices)
        return self._pick(value, value, f"CASE~WHEN~{number} % 4 > 0~THEN~{value}~END")

    def _some_columns(self, table):
        return self._random.sample(list(table.columns)[1:], self._pick(1, 2))

    def _name(self, table):
        prefix = self._pick("", f"{self._schema}.", f'lake~.~"{self._schema}".')
        return prefix + quoted(self._pick(table.name, table.name, table.name.upper()))

    def _spelled(self, text):
        return self._spaced(text + self._pick("", ";", ";~", "~"))

    def _spaced(self, text):
        gaps = [" ", " ", " ", " ", "\n\t"]
        return "".join(self._pick(*gaps, self._pick(*COMMENTS)) + part for part in text.split("~"))

    def _pick(self, *choices):
        return self._random.choice(choices)
