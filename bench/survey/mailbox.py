"""An IMAP server on loopback, with one message and no more commands than Tarn sends."""

import socketserver
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from email.message import EmailMessage


@contextmanager
def mailbox_with(name: str, attachment: bytes) -> Iterator[int]:
    """Gives the port."""
    message = EmailMessage()
    message.add_attachment(attachment, "application", "octet-stream", filename=name)
    text = message.as_bytes()
    heading = b"* 1 FETCH (UID 1 RFC822.SIZE %d" % len(text)

    def answer(command: bytes) -> bytes:
        if b"BODY" in command:
            return b"%b BODY[] {%d}\r\n%b)\r\n" % (heading, len(text), text)
        replies = {
            b"CAPABILITY": b"* CAPABILITY IMAP4rev1\r\n",
            b"EXAMINE": b"* 1 EXISTS\r\n* OK [UIDVALIDITY 1] valid\r\n* OK [UIDNEXT 2] next\r\n",
            b"UID SEARCH": b"* SEARCH 1\r\n",
            b"UID FETCH": heading + b")\r\n",
            b"LOGOUT": b"* BYE\r\n",
        }
        return next((reply for start, reply in replies.items() if command.startswith(start)), b"")

    class Session(socketserver.StreamRequestHandler):
        def handle(self) -> None:
            self.wfile.write(b"* OK ready\r\n")
            for line in self.rfile:
                tag, _, command = line.partition(b" ")
                self.wfile.write(answer(command) + tag + b" OK done\r\n")

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Session) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()
