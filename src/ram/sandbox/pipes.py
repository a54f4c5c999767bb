"""Reads output from a real pipe. uvloop's own pipes are sockets, on which `> /dev/stderr` fails."""

import asyncio
import os
from contextlib import suppress

READ_BYTES = 1 << 18


class PipeTransport(asyncio.ReadTransport):
    """Feeds a stream from a pipe, and closes the pipe exactly once.

    uvloop's `connect_read_pipe` closes it twice. The second close can hit a file that another thread
    has just opened with the same number.
    """

    def __init__(self, fd: int, stream: asyncio.StreamReader) -> None:
        super().__init__()
        self._fd, self._stream, self._closed = fd, stream, False
        self._loop = asyncio.get_running_loop()
        os.set_blocking(fd, False)
        stream.set_transport(self)  # The stream pauses the reading while its buffer is full.
        self.resume_reading()

    def pause_reading(self) -> None:
        self._loop.remove_reader(self._fd)

    def resume_reading(self) -> None:
        if not self._closed:
            self._loop.add_reader(self._fd, self._read)

    def close(self) -> None:
        if not self._closed:
            self._closed = True
            self.pause_reading()
            os.close(self._fd)
            self._stream.feed_eof()

    def _read(self) -> None:
        with suppress(BlockingIOError):
            if data := os.read(self._fd, READ_BYTES):
                self._stream.feed_data(data)
            else:
                self.close()
