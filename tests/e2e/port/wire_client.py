"""A client of PostgreSQL's wire protocol that hides no message, and sends whatever it is given."""

import base64
import hashlib
import hmac
import socket
import struct
from dataclasses import dataclass

from waiting import TIMEOUT_SECONDS

VERSION = 3 << 16
CANCEL_REQUEST, TLS_REQUEST, GSS_REQUEST = 80877102, 80877103, 80877104
TEXT, BINARY = 0, 1


def string(text):
    return (text.encode() if isinstance(text, str) else text) + b"\0"


def packet(code, body=b""):
    return struct.pack("!ii", len(body) + 8, code) + body


def startup(version=VERSION, **parameters):
    pairs = b"".join(string(name) + string(value) for name, value in parameters.items())
    return packet(version, pairs + b"\0")


def message(kind, body=b""):
    return kind.encode() + struct.pack("!i", len(body) + 4) + body


def counted(code, values):
    return struct.pack(f"!H{len(values)}{code}", len(values), *values)


def sized(value):
    if value is None:
        return struct.pack("!i", -1)
    value = value.encode() if isinstance(value, str) else value
    return struct.pack("!i", len(value)) + value


def query(text):
    return message("Q", string(text))


def parse(text, name="", oids=()):
    return message("P", string(name) + string(text) + counted("i", oids))


def bind(*values, statement="", portal="", formats=(), results=()):
    parameters = struct.pack("!H", len(values)) + b"".join(map(sized, values))
    names = string(portal) + string(statement)
    return message("B", names + counted("h", formats) + parameters + counted("h", results))


def describe(kind="P", name=""):
    return message("D", kind.encode() + string(name))


def execute(portal="", limit=0):
    return message("E", string(portal) + struct.pack("!i", limit))


def close(kind, name):
    return message("C", kind.encode() + string(name))


def statement(text):
    return parse(text) + bind() + execute()


SYNC, FLUSH = message("S"), message("H")


@dataclass(frozen=True)
class Answer:
    messages: list[tuple[str, bytes]]

    @property
    def types(self):
        return "".join(kind for kind, _ in self.messages)

    def bodies(self, kind):
        return [body for other, body in self.messages if other == kind]

    def report(self, kind="E"):
        """The fields of its one error or notice, by their letters."""
        (body,) = self.bodies(kind)
        return {chr(field[0]): field[1:].decode() for field in body.split(b"\0") if field}

    @property
    def state(self):
        return self.report()["C"]

    @property
    def status(self):
        return self.bodies("Z")[-1].decode()

    @property
    def tags(self):
        return [body[:-1].decode() for body in self.bodies("C")]

    @property
    def settings(self):
        return dict(body[:-1].decode().split("\0") for body in self.bodies("S"))

    @property
    def columns(self):
        """The name, OID, length, modifier and format of each."""
        rest, columns = self.bodies("T")[0][2:], []
        while rest:
            name, rest = rest.split(b"\0", 1)
            columns.append((name.decode(), *struct.unpack("!ihih", rest[6:18])))
            rest = rest[18:]
        return columns

    @property
    def rows(self):
        assert "E" not in self.types, self.report()
        return [_values(body[2:]) for body in self.bodies("D")]


def _values(rest):
    values = []
    while rest:
        (size,) = struct.unpack("!i", rest[:4])
        values.append(None if size < 0 else rest[4 : 4 + size])
        rest = rest[4 + max(size, 0) :]
    return values


class WireClient:
    def __init__(self, port, address="127.0.0.1"):
        self.port = port
        self.socket = socket.create_connection(("127.0.0.1", port), TIMEOUT_SECONDS, (address, 0))
        self.file = self.socket.makefile("rb")
        self.key = b""
        self.challenge = {}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self.file.close()
        self.socket.close()

    def start_tls(self, context):
        self.send(packet(TLS_REQUEST))
        assert self.file.read(1) == b"S"
        self.file.close()
        self.socket = context.wrap_socket(self.socket, server_hostname="127.0.0.1")
        self.file = self.socket.makefile("rb")

    def send(self, *pieces):
        self.socket.sendall(b"".join(pieces))

    def read(self, until="Z"):
        """The messages up to one of the types `until`, or to the connection's end."""
        messages = []
        try:
            while head := self.file.read(5):
                kind, size = struct.unpack("!ci", head)
                messages.append((kind.decode(), self.file.read(size - 4)))
                if kind.decode() in until:
                    break
        except ConnectionResetError:
            pass
        return Answer(messages)

    def ask(self, *pieces, until="Z"):
        self.send(*pieces)
        return self.read(until)

    def query(self, text):
        return self.ask(query(text))

    def log_in(self, credential, version=VERSION, **parameters):
        """Returns all that the server sent, but for its two questions."""
        parameters = {"user": credential.client_id, "database": "lake"} | parameters
        offer = self.ask(startup(version, **parameters), until="R")
        if not offer.types.endswith("R"):
            return offer
        first = b"n=,r=nonce"
        initial = message("p", string("SCRAM-SHA-256") + sized(b"n,," + first))
        challenge = self.ask(initial, until="R").bodies("R")[0][4:]
        self.challenge = dict(part.split("=", 1) for part in challenge.decode().split(","))
        salt, rounds = base64.b64decode(self.challenge["s"]), int(self.challenge["i"])
        salted = hashlib.pbkdf2_hmac("sha256", credential.client_secret.encode(), salt, rounds)
        key = hmac.digest(salted, b"Client Key", "sha256")
        final = b"c=biws,r=" + self.challenge["r"].encode()
        signed = b",".join([first, challenge, final])
        signature = hmac.digest(hashlib.sha256(key).digest(), signed, "sha256")
        proof = bytes(a ^ b for a, b in zip(key, signature, strict=True))
        answer = self.ask(message("p", final + b",p=" + base64.b64encode(proof)))
        self.key = b"".join(answer.bodies("K"))
        return Answer(offer.messages[:-1] + answer.messages)

    def cancel(self, key=None):
        """Returns once the server has dealt with the request."""
        with WireClient(self.port) as other:
            assert other.ask(packet(CANCEL_REQUEST, key or self.key)).types == ""
