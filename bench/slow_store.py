"""MinIO behind a relay that delays each request, as a distant S3 would, and records it."""

import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Self
from urllib.parse import unquote

from object_stores import Minio
from relay import Relay
from tarn_project import Project

DELAY_SECONDS = 0.03
# No client pipelines its requests, so each request starts a new read from the socket.
_REQUEST = re.compile(rb"(?:GET|HEAD|PUT|POST|DELETE) (/[^ ?]*)\S* HTTP/1\.1\r\n")


class SlowStore(Minio):
    """Keeps its objects in `data`. Only requests to `relay_address` are delayed and recorded."""

    def __init__(self, data: Path = Path("data")) -> None:
        super().__init__()
        self.data = data
        self.delay_seconds = 0.0
        self.requested_paths: list[str] = []

    def __enter__(self) -> Self:
        super().__enter__()
        self._relay = Relay(self.port, self._delay).__enter__()
        self.relay_address = f"127.0.0.1:{self._relay.port}"
        return self

    def __exit__(self, *_: object) -> None:
        if hasattr(self, "_relay"):
            self._relay.__exit__()
        super().__exit__()

    def relay_lake(self, project: Project) -> None:
        """After `hold_lake`, sends Tarn's requests through the relay."""
        project.configure_lake(s3=self.options() | {"endpoint": f"http://{self.relay_address}"})

    @contextmanager
    def delaying(self) -> Iterator[None]:
        """Starts a new record, and delays requests only within the block."""
        self.requested_paths, self.delay_seconds = [], DELAY_SECONDS
        try:
            yield
        finally:
            self.delay_seconds = 0.0

    def _command(self) -> list[str]:
        return [*super()._command()[:-1], str(self.data)]

    def _delay(self, data: bytes) -> None:
        if request := _REQUEST.match(data):
            self.requested_paths.append(unquote(request[1]))
            time.sleep(self.delay_seconds)
