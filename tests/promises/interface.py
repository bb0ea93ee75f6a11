"""All that a user's program can name. Run at a release, this prints the list that later ones must keep."""

import inspect
import re
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import click

import skyjoin
from skyjoin.cli.main import skyjoin as command_line
from skyjoin.settings import options_of

EXECUTABLES = ("tiler/hgtiler", "joiner/resque", "joiner/skewresque", "joiner/tagmapper.py")
EXECUTABLES += ("joiner/hgdeduplicater.py", "dedup/hgdeduplicater.py")


def names():
    query = import_module(skyjoin.DB.__module__).Query
    for module in (skyjoin, skyjoin.bounds):
        for name in module.__all__:
            yield from _of_object(f"{module.__name__}.{name}", getattr(module, name))
    yield from _of_object("Query", query)
    for command in (
        "xmatch",
        "join",
        "associate",
        "select",
        "group",
        "density",
        "query",
        "import",
        "link",
        "objects",
        "footprint",
    ):
        yield from (f"keyword {command} {name}" for name, _ in options_of(command))
    yield from _of_command("skyjoin", command_line)
    for job in ("xmatch", "join"):
        yield import_module(f"skyjoin.jobs.{job}").__name__
    for path in EXECUTABLES:
        usage = subprocess.check_output([sys.executable, Path(skyjoin.__file__).parents[1] / path, "--help"])
        flags = re.findall(r"(?m)(?:^  |, )(--?[a-z][\w-]*)", usage.decode())
        yield from (f"{path} {flag}" for flag in flags)


def _of_object(name, found):
    yield name
    if inspect.isclass(found):
        yield from (f"{name} is a {base.__name__}" for base in found.__mro__[1:-1])
        for member, function in inspect.getmembers(found, inspect.isfunction):
            if not member.startswith("_") or (member, name) == ("__init__", "skyjoin.DB"):
                yield from _of_object(f"{name}.{member}", function)
    elif callable(found):
        for place, one in enumerate(inspect.signature(found).parameters.values()):
            default = "" if one.default is one.empty else f"={one.default!r}"
            position = "" if one.kind in (one.KEYWORD_ONLY, one.VAR_KEYWORD) else f" at {place}"
            yield from (f"{name}({one.name}{shown}){position}" for shown in ("", default))


def _of_command(name, command):
    for place, one in enumerate(command.params):
        if isinstance(one, click.Argument):
            yield f"{name} argument {place}{'' if one.required else ' optional'}"
            continue
        choices = one.metavar.split("|") if "|" in (one.metavar or "") else [""]
        value = "" if one.is_flag else " VALUE"
        flags = one.opts + one.secondary_opts
        yield from (f"{name} {flag}{value} {choice}".strip() for flag in flags for choice in choices)
    for inner in command.list_commands(None) if isinstance(command, click.Group) else ():
        yield from _of_command(f"{name} {inner}", command.get_command(None, inner))


if __name__ == "__main__":
    print(*sorted(set(names())), sep="\n")
