import asyncio
import os
import random

import pytest
import uvloop

from ram.sandbox.pipes import PipeTransport

on_both_loops = pytest.mark.parametrize("run", [asyncio.run, uvloop.run], ids=["asyncio", "uvloop"])


@on_both_loops
def test_a_pipe_is_closed_at_its_end_and_never_again(run):
    async def read():
        reading, writing = os.pipe()
        transport = PipeTransport(reading, stream := asyncio.StreamReader())
        os.close(writing)
        with open(os.devnull, "rb") as other:
            assert await stream.read() == b""
            with pytest.raises(OSError, match="Bad file descriptor"):
                os.fstat(reading)
            os.dup2(other.fileno(), reading)  # Another file takes the pipe's number.
            transport.resume_reading()
            transport.close()
            assert os.path.sameopenfile(reading, other.fileno())
            os.close(reading)

    run(read())


@on_both_loops
def test_output_far_larger_than_the_buffer_arrives_whole(run):
    content = random.Random(1).randbytes(2_000_000)

    def write(fd):
        with open(fd, "wb") as pipe:
            pipe.write(content)

    async def read():
        reading, writing = os.pipe()
        PipeTransport(reading, stream := asyncio.StreamReader(limit=1000))
        return await asyncio.gather(stream.read(), asyncio.to_thread(write, writing))

    assert run(read())[0] == content
