"""`--no-sign-request` and `--request-payer`, which travel to every task in the addresses of their inputs."""

import os
from collections.abc import Sequence
from dataclasses import replace

from skyjoin.errors import UsageError
from skyjoin.io.storage import addresses
from skyjoin.settings import DIGITS, Settings, flag_of

_OPTIONS = ("no_sign_request", "request_payer")


def applied(
    settings: Settings, inputs: Sequence[object], are_one_table: bool = False
) -> tuple[Settings, list[object]]:
    """The settings and inputs, with each S3 address labelled. An option that fits no input is refused."""
    labelled, database = list(inputs), settings.db
    used: set[str] = set()
    for number, given in enumerate(inputs):
        side = 0 if are_one_table else number
        if not isinstance(given, str) or side >= len(settings.inputs):
            continue
        named_database = settings.db or os.environ.get("SKYJOIN_DB") or os.environ.get("LSD_DB") or ""
        address = named_database if given.startswith("db:") else given
        chosen = {name: True for name in _OPTIONS if getattr(settings.inputs[side], name)}
        if not chosen or addresses.scheme_of(address) not in addresses.S3_SCHEMES:
            continue
        used.update(chosen, (name + DIGITS[side] for name in chosen))
        if given.startswith("db:"):
            database = addresses.concealed(address, **chosen)
        else:
            labelled[number] = addresses.concealed(address, **chosen)
    for name, value in settings.given.items():
        if value and name.rstrip(DIGITS) in _OPTIONS and name not in used:
            raise UsageError(f"{flag_of(name)} does not apply here, so leave it out. It is for s3:// inputs.")
    return replace(settings, db=database), labelled


def applied_to_database(settings: Settings) -> Settings:
    """The settings of a command that reads stored tables alone, with the database's address labelled."""
    return applied(settings, ["db:"])[0]
