"""What the executables share as processes: arguments, messages and exit codes."""

import argparse
import math
import os
import re
import signal
import sys
from collections.abc import Callable
from typing import NoReturn

from skyjoin.errors import SkyjoinError, UsageError, excerpt
from skyjoin.runners import startup


def run(parser: argparse.ArgumentParser, work: Callable[[argparse.Namespace], None]) -> NoReturn:
    """Exit with 0 on success, 2 for wrong usage and 1 otherwise."""
    # A filter ends quietly when its reader has gone or the user interrupts it.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    startup.without_pandas()
    # argparse takes -1e5 for a flag, unless it has a space.
    options = parser.parse_args([f" {word}" if re.match(r"-[0-9.]", word) else word for word in sys.argv[1:]])
    startup.keep_task_alive()
    try:
        work(options)
        sys.stdout.flush()
    except UsageError as error:
        parser.exit(2, f"{parser.prog}: error: {error}\n")
    except (SkyjoinError, OSError) as error:
        parser.exit(1, f"{parser.prog}: error: {error}\n")
    sys.exit(0)


def warn(message: str) -> None:
    print(f"{os.path.basename(sys.argv[0])}: warning: {message}", file=sys.stderr)


def whole_number(text: str, flag: str, least: int = 1, most: int = 1_000_000) -> int:
    if not re.fullmatch(r"[0-9]{1,9}", text.strip()) or not least <= int(text) <= most:
        raise UsageError(f"{flag} {excerpt(text.strip())} must be a whole number from {least} to {most:,}.")
    return int(text)


def finite_number(text: str, flag: str, least: float = -math.inf) -> float:
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise UsageError(f"{flag} {excerpt(text.strip())} must be a number, in the units of the coordinates.")
    if value < least:
        raise UsageError(f"{flag} {excerpt(text.strip())} must be at least {least:g}.")
    return value
