"""A slow link on loopback."""

import asyncio
import math
import re
import threading
import time
from pathlib import Path

from harness import free_port

# Seconds each way.
DELAY = 0.02
# A second's worth, each way, on the slow link.
SLOW_BYTES = 100e6 / 8


async def delay(reader: asyncio.StreamReader, writer: asyncio.StreamWriter, counts: list[int], rate: float) -> None:
    loop, sent_by = asyncio.get_running_loop(), 0.0
    while data := await reader.read(1 << 16):
        counts.append(len(data))
        sent_by = max(sent_by, loop.time()) + len(data) / rate
        loop.call_at(sent_by + DELAY, writer.write, data)
    await asyncio.sleep(max(0, sent_by - loop.time()) + 2 * DELAY)
    writer.close()


async def relay(port: int, target: int, counts: list[int], rate: float) -> None:
    async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            far_reader, far_writer = await asyncio.open_connection("127.0.0.1", target)
            await asyncio.gather(delay(reader, far_writer, counts, rate), delay(far_reader, writer, counts, rate))
        except ConnectionError:
            writer.close()

    await (await asyncio.start_server(serve, "127.0.0.1", port)).serve_forever()


def delayed_address(job: Path, counts: list[int], rate: float = math.inf) -> str:
    """An address that leads to the job's coordinator at `rate` bytes a second. `counts` gets the sizes that pass."""
    return delayed(job.read_text(), counts, rate)


def delayed(text: str, counts: list[int], rate: float) -> str:
    """The same for the first port on loopback that a `text` names."""
    port, target = free_port(), int(re.findall(r":(\d+)", text)[0])
    threading.Thread(target=asyncio.run, args=(relay(port, target, counts, rate),), daemon=True).start()
    time.sleep(0.2)
    return f"127.0.0.1:{port}"
