"""Which files any process opens, according to the kernel or to the object store's requests."""

import ctypes
import os
import struct
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from query_lake import Lake

_IN_OPEN = 0x20
# struct inotify_event: the watch, the mask, a cookie and the length of a name.
_EVENT = struct.Struct("iIII")


@contextmanager
def opened_files(lake: Lake, locations: Collection[str]) -> Iterator[set[str]]:
    """After the `with` block, the set has those of `locations` that were opened within it."""
    opened: set[str] = set()
    if lake.store:
        lake.store.requested_paths.clear()
        yield opened
        opened.update({f"s3:/{path}" for path in lake.store.requested_paths} & set(locations))
        return
    libc = ctypes.CDLL(None, use_errno=True)
    with os.fdopen(_checked(libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)), "rb") as events:
        watches = {
            _checked(libc.inotify_add_watch(events.fileno(), bytes(Path(each)), _IN_OPEN)): each
            for each in locations
        }
        yield opened
        with suppress(BlockingIOError):
            while data := os.read(events.fileno(), 4096 * _EVENT.size):
                # An event of a watched file has no name. A queue that overflowed has no watch.
                opened.update(watches[watch] for watch, *_ in _EVENT.iter_unpack(data))


def _checked(result: int) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), f"inotify: {os.strerror(ctypes.get_errno())}")
    return result
