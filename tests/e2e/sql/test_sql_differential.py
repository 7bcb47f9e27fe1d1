"""Generated statements, on Tarn and on plain DuckDB tables."""

import copy
import random

import duckdb
import pytest
from random_statements import Statements
from sql_sessions import long

STEPS = 30
DELETES = ["position", "vectors", "rewrite"]


class Pair:
    """Runs each statement on both, and expects the same of them."""

    def __init__(self, sql, duck):
        self._sql, self._duck = sql, duck

    def run(self, statement):
        print(statement, end="\n\n")
        self._duck.execute(statement)
        self._sql.run(statement)

    def change(self, statement):
        """False if it failed on both."""
        print(statement, end="\n\n")
        try:
            [(count,)] = self._duck.execute(statement).fetchall()
        except duckdb.ConstraintException:
            self._sql.fails(statement, "null")
            return False
        assert self._sql.count(statement) == count
        return True

    def query(self, query):
        print(query, end="\n\n")
        assert self._sql.run(query) == self._duck.execute(query).fetchall()

    def transaction(self, changes, ending):
        self.run("BEGIN")
        self.run(ending if all(map(self.change, changes)) else "ROLLBACK")


# 49 and 99 meet DuckDB's race where it pushes a join's filter below an aggregate.
@pytest.mark.parametrize("seed", [n if n in (0, 1, 2, 49, 99) else long(n) for n in range(150)])
def test_tarn_does_what_duckdb_does(sql, duck, seed):
    statements, pair, dice = Statements(seed, sql.schema), Pair(sql, duck), random.Random(seed)
    for table, deletes in zip(statements.tables, dice.sample(DELETES, 3), strict=True):
        definition = statements.definition(table)
        partitions = dice.choice(["", "", f"PARTITIONED BY (bucket(3, {table.key}))"])
        duck.execute(definition)
        sql.run(f"{definition} {partitions} WITH (deletes = '{deletes}')")
        pair.change(statements.filling(table))

    for step in range(1, STEPS + 1):
        match dice.randrange(10):
            case 0:
                pair.run(statements.alteration())
            case 1:
                changes = [statements.change() for _ in range(3)]
                pair.transaction(changes, dice.choice(["COMMIT", "COMMIT", "ROLLBACK"]))
            case _:
                pair.change(statements.change())
        if step % 10 == 0:
            for table in statements.tables:
                sql.assert_equals(duck, table.name)
            # Draws of their own, so that a seed's changes stay as they are.
            readers = copy.deepcopy(statements)
            for _ in range(3):
                pair.run(readers.view("v"))
                for _ in range(3):
                    pair.query(readers.query("v"))
