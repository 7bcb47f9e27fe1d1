"""Many keep-alive HTTP clients in one thread, light enough not to be what is measured."""

import json
import re
import selectors
import socket
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

from waiting import TIMEOUT_SECONDS

_CONTENT_LENGTH = re.compile(rb"\r\ncontent-length: *(\d+)", re.IGNORECASE)
_CLOSES = re.compile(rb"\r\nconnection: *close", re.IGNORECASE)
_BUFFER = memoryview(bytearray(1 << 20))
_MOST_HEADER_BYTES = 2048


@dataclass(frozen=True)
class Load:
    seconds: float
    latencies: list[float]
    reply_bytes: int


def encode_request(method: str, path: str, headers: Mapping[str, str], body: Any = None) -> bytes:
    content = b"" if body is None else json.dumps(body).encode()
    fields = {"Host": "127.0.0.1", **headers}
    if content:
        fields |= {"Content-Type": "application/json", "Content-Length": str(len(content))}
    lines = [f"{method} {path} HTTP/1.1", *(f"{name}: {value}" for name, value in fields.items())]
    return "\r\n".join([*lines, "", ""]).encode() + content


class _Client:
    """Has one request under way, and throws the reply's body away as it comes."""

    def __init__(self, port: int, requests: Iterator[bytes], selector: selectors.BaseSelector):
        self._port = port
        self._requests = requests
        self._selector = selector
        self._socket: socket.socket | None = None
        self._missing_bytes = 0
        self.head = b""
        self.body_bytes = 0
        self.sent_at = 0.0

    def send_next(self) -> None:
        request = next(self._requests, None)
        self.sent_at = time.perf_counter()
        if request is None or _CLOSES.search(self.head):
            self.close()
        if request is None:
            return
        if not self._socket:
            self._socket = socket.create_connection(("127.0.0.1", self._port))
            self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._selector.register(self._socket, selectors.EVENT_READ, self)
        self.head = b""
        self._socket.sendall(request)

    def receive(self) -> bool:
        """Takes what has arrived, and tells whether the reply is whole."""
        assert self._socket
        size = self._socket.recv_into(_BUFFER)
        if size == 0:
            raise ConnectionError("the server closed a connection")
        if not self.head:
            start = bytes(_BUFFER[: min(size, _MOST_HEADER_BYTES)])
            self.head, found, _ = start.partition(b"\r\n\r\n")
            assert found, "the headers came in pieces"
            length = _CONTENT_LENGTH.search(self.head)
            self.body_bytes = int(length[1]) if length else 0
            self._missing_bytes = len(self.head) + len(found) + self.body_bytes
        self._missing_bytes -= size
        return self._missing_bytes == 0

    def close(self) -> None:
        if self._socket:
            self._selector.unregister(self._socket)
            self._socket.close()
            self._socket = None


def run_load(port: int, scripts: Sequence[Iterator[bytes]], seconds: float, status: int) -> Load:
    """A client for each script sends its requests, each when the last is answered, until they or
    the time run out. Raises unless every reply has `status`.
    """
    latencies, reply_bytes = [], 0
    status_line = f"HTTP/1.1 {status}".encode()
    with selectors.DefaultSelector() as selector, ExitStack() as connections:
        started = time.perf_counter()
        for script in scripts:
            client = _Client(port, script, selector)
            connections.callback(client.close)
            client.send_next()
        while selector.get_map():
            if not (events := selector.select(TIMEOUT_SECONDS)):
                raise TimeoutError("the server does not answer")
            for key, _ in events:
                client = key.data
                if not client.receive():
                    continue
                if not client.head.startswith(status_line):
                    raise RuntimeError(f"expected {status}, and got:\n{client.head.decode()}")
                now = time.perf_counter()
                latencies.append(now - client.sent_at)
                reply_bytes = client.body_bytes
                if now - started < seconds:
                    client.send_next()
                else:
                    client.close()
        return Load(time.perf_counter() - started, latencies, reply_bytes)
