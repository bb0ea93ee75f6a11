"""A task's lines of text go straight to the output file, once those of all earlier tasks are there.

That spares them a round trip through the spill, and the file is the same either way.
"""

import os
from collections.abc import Iterator
from pathlib import Path

from skyjoin import arrays
from skyjoin.engine.shuffle.messaging import DRIVER, MAIL_OVERHEAD_BYTES, RESULT, Mail
from skyjoin.errors import OutputError


class CannotAppendError(OutputError):
    """Carries the system's error to the driver, which words it as it would one of its own writes."""


def appended(mails: Iterator[Mail], output: Path, turn: Path, limit_bytes: int) -> Iterator[Mail]:
    """The mail that is still to be spilled. The driver makes the file `turn` when the task may write."""
    held: list[Mail] = []
    held_bytes = 0
    for mail in mails:
        if (mail.step, mail.kind) != (DRIVER, RESULT):
            yield mail
            continue
        held.append(mail)
        _append_in_turn(held, output, turn)
        held_bytes = held_bytes + mail.batch.get_total_buffer_size() + MAIL_OVERHEAD_BYTES if held else 0
        if held_bytes > limit_bytes:
            break
    else:
        _append_in_turn(held, output, turn)
    # No task waits for its turn. Once a line is spilled, so are all that follow it.
    while held:
        yield held.pop(0)
    yield from mails


def _append_in_turn(held: list[Mail], output: Path, turn: Path) -> None:
    if not (held and turn.exists()):
        return
    try:
        # If the run has failed and removed the file, it is not made again.
        with open(os.open(output, os.O_WRONLY | os.O_APPEND), "ab") as file:
            file.writelines(arrays.bytes_and_offsets(mail.batch["row"])[0].data for mail in held)
    except OSError as error:
        raise CannotAppendError(error) from None
    held.clear()
