"""A loopback TCP relay that stops a client at a chosen statement, or cuts its connections."""

import re
import socket
import subprocess
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Self

from source_database import Source
from waiting import wait_until


class Relay:
    def __init__(
        self, server_port: int, before_send: Callable[[bytes], None] | None = None
    ) -> None:
        """`before_send` gets whatever a client sends, in the thread that forwards it."""
        self._before_send = before_send
        self._server_port = server_port
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self.refused = 0
        self._lock = threading.Lock()
        self._sockets: list[socket.socket] = []
        self._pattern: re.Pattern[bytes] | None = None
        self._passes_left = 0
        self._reached = False
        self._released = threading.Event()

    def __enter__(self) -> Self:
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        _close(self._listener)
        self.cut()

    def url(self, source: Source) -> str:
        return source.url.replace(f":{self._server_port}/", f":{self.port}/")

    def hold(self, pattern: str, after: int = 0) -> None:
        """Lets `after` messages that match through, and holds back the later ones."""
        with self._lock:
            self._pattern = re.compile(pattern.encode(), re.DOTALL)
            self._passes_left = after
            self._reached = False
            self._released = threading.Event()

    def wait_until_holding(self, process: subprocess.Popen[str]) -> None:
        wait_until(lambda: self._reached or process.poll() is not None, "a statement to hold")
        assert self._reached, f"tarn ended without sending it: {process.communicate()}"

    def release(self) -> None:
        with self._lock:
            self._pattern = None
            self._released.set()

    def cut(self) -> None:
        """Closes the open connections, losing what was held back. New ones are accepted."""
        with self._lock:
            sockets, self._sockets = self._sockets, []
            self._pattern = None
        for each in sockets:
            _close(each)
        self.release()

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                try:
                    server = socket.create_connection(("127.0.0.1", self._server_port))
                except ConnectionRefusedError:
                    self.refused += 1
                    _close(client)
                    continue
                with self._lock:
                    self._sockets += [client, server]
                for ends in ((client, server, True), (server, client, False)):
                    ends[0].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    threading.Thread(target=self._forward, args=ends, daemon=True).start()

    def _forward(self, sender: socket.socket, receiver: socket.socket, from_client: bool) -> None:
        with suppress(OSError):
            while data := sender.recv(1 << 16):
                if from_client and self._before_send:
                    self._before_send(data)
                if from_client and self._must_hold(data):
                    self._released.wait()
                receiver.sendall(data)
        _close(sender)
        _close(receiver)

    def _must_hold(self, data: bytes) -> bool:
        with self._lock:
            if not self._pattern or not self._pattern.search(data):
                return False
            self._passes_left -= 1
            self._reached = self._passes_left < 0
            return self._reached


def _close(connection: socket.socket) -> None:
    # Only a shutdown wakes a thread that waits on the socket.
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
    connection.close()
