"""Other engines behind one interface, and the check of each against the source."""

import datetime as dt
import operator
import uuid
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import deltalake
import polars as pl
import pyarrow as pa
from pyiceberg import expressions
from pyiceberg.table import StaticTable

from cells import from_arrow
from tarn_project import assert_same_rows

OPERATORS = {"=": operator.eq, "<": operator.lt, ">=": operator.ge}


@dataclass(frozen=True)
class Filter:
    """`column operator value`, or `column IS NULL` if the value is None."""

    column: str
    operator: str
    value: Any

    def matches(self, row):
        cell = row[self.column]
        if cell is None or self.value is None:
            return cell is self.value
        return cell != "NaN" and OPERATORS[self.operator](cell, self.value)

    def as_sql(self):
        if self.value is None:
            return f'"{self.column}" IS NULL'
        return f'"{self.column}" {self.operator} {_sql_literal(self.value)}'


class AllOf(tuple):
    """Filters joined by AND, for the engines that speak SQL."""

    def matches(self, row):
        return all(f.matches(row) for f in self)

    def as_sql(self):
        return " AND ".join(f.as_sql() for f in self)


@dataclass(frozen=True)
class Version:
    """A table as a sync left it, and the rows that the source then had."""

    metadata_location: str
    rows: list

    @classmethod
    def of(cls, project, table):
        location = project.tables()[f"shop_public.{table}"]["metadata_location"]
        return cls(location, project.source.rows(table))

    @property
    def folder(self):
        return self.metadata_location.rpartition("/metadata/")[0]


def assert_reads(reader, version, filters=()):
    """The reader gives the source's rows, and under each filter the ids of those that match."""
    name = type(reader).__name__
    table = reader.open(version)
    assert_same_rows(comparable(from_arrow(reader.read(table))), comparable(version.rows), name)
    if filters:
        found = dict(zip(filters, map(sorted, reader.ids(table, filters)), strict=True))
        expected = {f: [row["id"] for row in version.rows if f.matches(row)] for f in filters}
        wrong = [f"{f.as_sql()} gives {found[f]}" for f in filters if found[f] != expected[f]]
        assert not wrong, "\n".join([name, *wrong])


def comparable(rows):
    """Without system columns, and with the one form of a uuid or a time that all engines have."""

    def plain(name, value):
        if name == "token" and isinstance(value, bytes):
            value = uuid.UUID(bytes=value)
        return str(value) if isinstance(value, uuid.UUID | dt.time) else value

    return [{k: plain(k, v) for k, v in row.items() if not k.startswith("_")} for row in rows]


class PyIceberg:
    def open(self, version):
        return StaticTable.from_metadata(version.metadata_location)

    def read(self, table):
        return table.scan().to_arrow()

    def ids(self, table, filters):
        scans = [table.scan(self.expression(f), ("id",)) for f in filters]
        return [scan.to_arrow()["id"].to_pylist() for scan in scans]

    @staticmethod
    def expression(f):
        if f.value is None:
            return expressions.IsNull(f.column)
        kinds = {
            "=": expressions.EqualTo,
            "<": expressions.LessThan,
            ">=": expressions.GreaterThanOrEqual,
        }
        # It takes a decimal only at the scale of its column.
        value = round(f.value, 2) if isinstance(f.value, Decimal) else f.value
        return kinds[f.operator](f.column, value)


class Polars:
    def open(self, version):
        return pl.scan_iceberg(version.metadata_location)

    def read(self, table):
        return table.collect().to_arrow(compat_level=pl.CompatLevel.oldest())

    def ids(self, table, filters):
        return [table.filter(self._expression(f)).collect()["id"].to_list() for f in filters]

    @staticmethod
    def _expression(f):
        column = pl.col(f.column)
        if f.value is None:
            return column.is_null()
        value = f.value.bytes if isinstance(f.value, uuid.UUID) else f.value
        return OPERATORS[f.operator](column, value)


class _Spark:
    def __init__(self, spark):
        self._spark = spark

    def read(self, table):
        return table.toArrow()

    def ids(self, table, filters):
        # One query, in which each filter still has a scan of its own.
        table.createOrReplaceTempView("t")
        conditions = [f.as_sql().replace('"', "`") for f in filters]
        parts = [f"SELECT {i} AS part, id FROM t WHERE {sql}" for i, sql in enumerate(conditions)]
        rows = self._spark.sql(" UNION ALL ".join(parts)).collect()
        return [[row.id for row in rows if row.part == i] for i in range(len(filters))]


class SparkIceberg(_Spark):
    def open(self, version):
        return self._spark.read.format("iceberg").load(version.metadata_location)


class SparkDelta(_Spark):
    def open(self, version):
        # It would otherwise go on from the log that it has already read.
        self._spark._jvm.org.apache.spark.sql.delta.DeltaLog.clearCache()
        return self._spark.read.format("delta").load(version.folder)


class DeltaLake:
    """Through its SQL engine, since its PyArrow reader refuses column mapping and vectors."""

    def __init__(self, storage_options=None):
        self._storage_options = storage_options

    def open(self, version):
        table = deltalake.DeltaTable(version.folder, storage_options=self._storage_options)
        return deltalake.QueryBuilder().register("t", table)

    def read(self, table):
        return pa.table(table.execute("SELECT * FROM t").read_all())

    def ids(self, table, filters):
        conditions = [f.as_sql().replace("TIMESTAMP_NTZ", "TIMESTAMP") for f in filters]
        results = [table.execute(f"SELECT id FROM t WHERE {sql}").read_all() for sql in conditions]
        return [pa.table(result)["id"].to_pylist() for result in results]


def _sql_literal(value):
    match value:
        case dt.datetime():
            return f"{'TIMESTAMP' if value.tzinfo else 'TIMESTAMP_NTZ'} '{value}'"
        case dt.date():
            return f"DATE '{value}'"
        case bytes():
            return f"X'{value.hex()}'"
        case str() | uuid.UUID():
            return f"'{value}'"
        case Decimal():
            return f"CAST('{value:f}' AS DECIMAL(9, 2))"
    return str(value)
