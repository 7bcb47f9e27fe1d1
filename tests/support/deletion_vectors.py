"""Deletion vectors, read by the Puffin and Delta specifications and CRoaring."""

import json
import struct
import zlib
from typing import Any

from pyroaring import BitMap64

_PUFFIN_MAGIC = b"PFA1"
_VECTOR_MAGIC = bytes.fromhex("d1d33964")


def puffin_blobs(content: bytes) -> list[Any]:
    """What the footer says of each blob."""
    size, flags, magic = struct.unpack("<iI4s", content[-12:])
    start = len(content) - 12 - size
    assert content[:4] == content[start - 4 : start] == magic == _PUFFIN_MAGIC
    assert flags == 0, "the footer is compressed"
    return list(json.loads(content[start:-12])["blobs"])


def framed_positions(blob: bytes) -> list[int]:
    """Of a vector between its length and its checksum, as both formats store one in a file."""
    length, vector, checksum = blob[:4], blob[4:-4], blob[-4:]
    assert int.from_bytes(length, "big") == len(vector)
    assert int.from_bytes(checksum, "big") == zlib.crc32(vector)
    return positions(vector)


def positions(vector: bytes) -> list[int]:
    assert vector[:4] == _VECTOR_MAGIC
    return list(BitMap64.deserialize(vector[4:]))
