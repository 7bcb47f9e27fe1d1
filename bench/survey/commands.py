"""Each command that no other job times, in the order of a project's life."""

import shutil
from pathlib import Path
from typing import Any

from local_service import LocalService, Reply
from shaped_orders import ONLY_PUBLIC
from source_database import Source
from survey.sized_sources import FIRST_TABLE, SizedSource, sized_sources
from survey.timings import Check, Timings, all_checks_pass, require
from tarn_project import Project
from workbench import Workbench, run, tarn

JSON = "--format=json"


def main(bench: Workbench) -> None:
    timings = Timings()
    with sized_sources(bench.options) as sizes:
        for _ in range(bench.options.runs):
            for size in sizes:
                with bench.project(size.source, **ONLY_PUBLIC) as project:
                    run(tarn(project, "sync"))
                    life = Life(timings, size, project)
                    life.inspect()
                    life.administer()
                    life.change()
                    life.register()
                    life.recover()
    timings.print("Command", "Commands on a local lake.")


class Life:
    def __init__(self, timings: Timings, size: SizedSource, project: Project) -> None:
        self._timings, self._size, self._project = timings, size, project

    def inspect(self) -> None:
        tables, rows = self._size.tables, self._size.tables * self._size.rows_each
        self._time("sync", [JSON], lambda out: _total(out, "copied") == 0, " with no change")
        self._time("plan", [JSON], lambda out: len(out) == tables)
        self._time("debug", [JSON], all_checks_pass)
        self._time("status", [JSON], lambda out: len(out) == 1 + tables)
        self._time("tables", [JSON], lambda out: _total(out, "rows") == rows)
        self._time("logs", [JSON], lambda out: _total(out, "copied") == rows)
        self._time("usage", [JSON], lambda out: _total(out, "first_copy_rows") == rows)
        self._time("verify", [JSON], lambda out: out == [])

    def administer(self) -> None:
        project = self._project
        new = project.folder.with_name("new")
        new.mkdir()
        with Project(new) as empty:
            empty.binary = project.binary
            self._timings.run("`init`", self._size.name, empty, "init")
        require("init", new / "tarn.yaml", Path.exists)
        self._time("completion", ["bash"], lambda out: "complete" in out)
        self._time("credentials create", ["a", "--role=reader", JSON], _has_secret)
        self._time("credentials rotate", ["a", JSON], _has_secret)
        self._time("credentials list", [JSON], lambda out: [r["name"] for r in out] == ["a"])
        self._time("credentials revoke", ["a"], lambda _: project.json("credentials", "list") == [])
        self._time("audit", [JSON], lambda out: len(out) > 0)
        self._time("connect", ["duckdb"], lambda out: "ATTACH" in out)
        with LocalService() as channel:
            channel.answer_in_turn(Reply())
            project.configure_alerts(channels={"ops": {"type": "slack", "url": channel.url}})
            self._time("alerts test", [], lambda _: len(channel.requests) == 1)
            project.configure_alerts(channels=None)

    def change(self) -> None:
        project, size = self._project, self._size
        rows = size.tables * size.rows_each
        self._time("pause", ["shop"], lambda _: project.status()["shop"]["state"] == "paused")
        self._time("resume", ["shop"], lambda _: project.status()["shop"]["state"] != "paused")
        self._time("resync", ["shop", JSON], lambda out: _total(out, "copied") == rows)
        self._time("maintain", [JSON], lambda out: len(out) == size.tables)
        erase, count = [FIRST_TABLE, "--where=id = 7"], f"SELECT count(*) AS n FROM {FIRST_TABLE}"

        def has_rows(expected: int) -> Check:
            return lambda _: project.json("sql", count) == [{"n": expected}]

        self._time("erase --dry-run", erase, has_rows(size.rows_each))
        self._time("erase", erase, has_rows(size.rows_each - 1), " of one row")

    def register(self) -> None:
        """Another lake takes one of this lake's tables."""
        project = self._project
        location = project.tables()[FIRST_TABLE]["metadata_location"]
        with Project(project.folder.with_name("other")) as other:
            other.binary = project.binary
            other.configure_lake(external_locations=[str(project.lake)])
            life = Life(self._timings, self._size, other)
            life._time("register", ["their.orders", location], lambda _: len(other.tables()) == 1)
            life._time("unregister", ["their.orders"], lambda _: not other.tables())

    def recover(self) -> None:
        project, tables = self._project, self._size.tables
        state = project.folder / ".tarn"

        def has_tables(_: object) -> bool:
            return len(project.tables()) == tables

        self._time("backup", [JSON], lambda out: out["bytes"] > 0)
        shutil.rmtree(state)
        self._time("restore", [], has_tables)
        state.rename(project.folder / "moved")
        project.configure_lake(state="moved/state.db")
        self._time("take-over", [], lambda _: len(project.status()) == 1 + tables)
        with Source(self._size.source.server) as shared:
            project.configure_lake(state=shared.url)
            self._time("move-state", [str(project.folder / "moved/state.db")], has_tables)
            self._time("nodes", [JSON], lambda out: out == [])
            self._time("disconnect", ["shop"], lambda _: project.source.slots() == [])

    def _time(self, command: str, arguments: list[str], check: Check, detail: str = "") -> None:
        name = f"`{command}`{detail}"
        words = [*command.split(), *arguments]
        require(name, self._timings.run(name, self._size.name, self._project, *words), check)


def _total(rows: Any, column: str) -> int:
    return sum(row[column] or 0 for row in rows)


def _has_secret(credential: Any) -> bool:
    return bool(credential["client_secret"])
