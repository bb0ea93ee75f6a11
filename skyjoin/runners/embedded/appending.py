"""A task's lines of text go straight to the output file, once those of all earlier tasks are there.

That spares them a round trip through the spill, and the file is the same either way.
"""

import os
import time
from collections.abc import Iterator
from pathlib import Path

from skyjoin import arrays
from skyjoin.engine.shuffle import page_cache
from skyjoin.engine.shuffle.messaging import DRIVER, MESSAGE_OVERHEAD_BYTES, RESULT, Message
from skyjoin.errors import OutputError

# A task waits for its turn no longer than the round trip would take.
_SPILLED_BYTES_PER_S = 400e6


class CannotAppendError(OutputError):
    """Carries the system's error to the driver, which words it as it would one of its own writes."""


def appended(messages: Iterator[Message], output: Path, turn: Path, limit_bytes: int) -> Iterator[Message]:
    """The messages that are still to be spilled. The driver makes the file `turn` when the task may write."""
    held: list[Message] = []
    held_bytes = 0
    for message in messages:
        if (message.step, message.kind) != (DRIVER, RESULT):
            yield message
            continue
        held.append(message)
        _append_in_turn(held, output, turn)
        held_bytes = (
            held_bytes + message.batch.get_total_buffer_size() + MESSAGE_OVERHEAD_BYTES if held else 0
        )
        if held_bytes > limit_bytes:
            break
    else:
        given_up_at = time.monotonic() + held_bytes / _SPILLED_BYTES_PER_S
        while held and not turn.exists() and time.monotonic() < given_up_at:
            time.sleep(0.001)
        _append_in_turn(held, output, turn)
    # Once a line is spilled, so are all that follow it.
    while held:
        yield held.pop(0)
    yield from messages


def _append_in_turn(held: list[Message], output: Path, turn: Path) -> None:
    if not (held and turn.exists()):
        return
    try:
        # If the run has failed and removed the file, it is not made again.
        with open(os.open(output, os.O_WRONLY | os.O_APPEND), "ab") as file:
            for message in held:
                page_cache.write(file, arrays.bytes_and_offsets(message.batch["row"])[0].data)
    except OSError as error:
        raise CannotAppendError(error) from None
    held.clear()
