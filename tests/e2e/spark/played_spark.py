"""Stands in for spark-submit, so that a test can play the driver step by step, with PyIceberg."""

import json
import os
import re
import shlex
from pathlib import Path
from urllib.error import HTTPError, URLError
from urllib.request import ProxyHandler, Request, build_opener

import pyarrow as pa
import pyarrow.parquet as pq
from pyiceberg.catalog.rest import RestCatalog
from pyiceberg.io.pyarrow import _read_all_delete_files

from waiting import TIMEOUT_SECONDS, wait_until

SCRIPT = """#!/bin/sh
cd {folder} && mkdir new-$$ && cp "$OLDPWD"/* new-$$ && mkfifo new-$$/orders || exit 99
printf '%s\\n' "$@" > new-$$/arguments
exec 3<> new-$$/orders
mv new-$$ job-$$
read -r order <&3
eval "$order"
"""
TYPES = {pa.int64(): "long", pa.int32(): "int", pa.string(): "string"}


class PlayedSpark:
    def __init__(self, project, folder):
        self._folder = folder
        self._taken = set()
        folder.mkdir()
        submit = folder / "spark-submit"
        submit.write_text(SCRIPT.format(folder=shlex.quote(str(folder))))
        submit.chmod(0o755)
        project.configure_spark(master="spark://127.0.0.1:7077", submit=str(submit))

    def waiting(self):
        return set(self._folder.glob("job-*")) - self._taken

    def next_job(self):
        [folder] = wait_until(self.waiting, "a job")
        self._taken.add(folder)
        return Job(folder)


class Job:
    def __init__(self, folder):
        self._folder = folder
        self.arguments = (folder / "arguments").read_text().splitlines()
        self.properties = (folder / "spark.properties").read_text()
        self.url, self.token = (folder / "tarn-ticket").read_text().split()

    def request(self, path, body=None, token=None, method=None):
        """The status and the reply. The status is None if nothing listens."""
        data = None if body is None else json.dumps(body).encode()
        headers = {"Authorization": f"Bearer {token or self.token}"}
        request = Request(self.url + path, data, headers, method=method)
        try:
            with build_opener(ProxyHandler({})).open(request, timeout=TIMEOUT_SECONDS) as reply:
                return reply.status, json.load(reply)
        except HTTPError as error:
            return error.code, json.load(error)
        except (URLError, ConnectionError):
            return None, None

    def is_admitted(self):
        return self.request("/v1/config")[0] == 200

    def is_running(self):
        try:
            status = Path("/proc", self._folder.name.removeprefix("job-"), "stat").read_text()
        except (FileNotFoundError, ProcessLookupError):
            return False
        return status.rpartition(") ")[2][0] != "Z"

    def start(self):
        self.query = self.request("/job/start", {"application": "app-played"})[1]["query"]
        self.catalog = RestCatalog("lake", uri=self.url, token=self.token)
        return self

    def read(self, name):
        return self.catalog.load_table(name).scan().to_arrow()

    def declare(self, rows):
        fields = [
            {"id": 0, "name": field.name, "required": False, "type": TYPES[field.type]}
            for field in rows.schema
        ]
        return self.request("/job/columns", {"fields": fields})

    def write(self, rows):
        status, reply = self.declare(rows)
        assert status == 200, reply
        self.catalog.load_table("_tarn.output").append(rows)

    def rewrite(self, spoil=lambda rows: rows):
        """Does what the query of a compaction asks for."""
        files = json.loads(bytes.fromhex(re.search("X'(.*?)'", self.query)[1]))
        table = self.catalog.load_table("_tarn.input")
        tasks = {task.file.file_path: task for task in table.scan().plan_files()}
        assert set(tasks) == {file["path"] for file in files}
        deletes = _read_all_delete_files(table.io, tasks.values())
        parts = []
        for file in files:
            gone = {row for part in deletes.get(file["path"], []) for row in part.to_pylist()}
            rows = pq.read_table(file["path"])
            kept = [row for row in range(len(rows)) if row not in gone]
            rewrite = pa.array([file["rewrite"]] * len(kept), pa.int32())
            origin = pa.array([file["origin"] + row for row in kept])
            parts.append([*rows.take(kept).columns, rewrite, origin])
        names = self.request("/job/columns", {"fields": []})[1]["names"]
        output = self.catalog.load_table("_tarn.output")
        rows = pa.concat_tables(pa.table(columns, names) for columns in parts)
        output.append(spoil(rows.cast(output.schema().as_arrow())))

    def end(self, error=""):
        self.request("/job/end", {"error": error})
        self.exit()

    def exit(self, status=0, printing=""):
        orders = os.open(self._folder / "orders", os.O_RDWR)
        os.write(orders, f"echo {shlex.quote(printing)} >&2; exit {status}\n".encode())
        os.close(orders)

    def await_cancel(self):
        wait_until(lambda: not self.is_admitted(), "the token to be revoked")
        self.exit(1)
