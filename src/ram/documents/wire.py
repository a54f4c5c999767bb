"""What Ram and its parser process say to each other. No pickle: a hostile file may own the child."""

import struct
from io import BufferedIOBase

MAX_BYTES = 64 << 20
MAX_SECONDS = 30
SIZE = struct.Struct("!I")


class Unreadable(Exception):
    """Its message completes "The file could not be read: ..."."""


def send(stream: BufferedIOBase, *parts: bytes) -> None:
    for part in parts:
        stream.write(SIZE.pack(len(part)))
        stream.write(part)
    stream.flush()


def receive(stream: BufferedIOBase) -> bytes:
    if len(header := stream.read(SIZE.size)) < SIZE.size:
        raise EOFError
    (size,) = SIZE.unpack(header)
    if size > 2 * MAX_BYTES or len(part := stream.read(size)) < size:
        raise EOFError
    return part
