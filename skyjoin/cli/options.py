"""Click options made from the settings, and mrjob's own options let through."""

from collections.abc import Iterable, Iterator

import click

from skyjoin.cli.help import Command, SectionOption
from skyjoin.runners.registry import RUNNERS
from skyjoin.settings import DIGITS, flag_of, options_of, unnumbered_options_of
from skyjoin.settings.declaration import Option, Section

_SHORT_FLAGS = {"output": ["-o"], "runner": ["-r"]}
MRJOB_ARGS = "mrjob_args"


def click_options(command: str, only: Iterable[str] | None = None) -> Iterator[click.Option]:
    """A command's options. Its help leaves out the numbered forms, and the filters after `--where3`."""
    listed = unnumbered_options_of(command)
    for name, option in options_of(command):
        if only is None or name in only:
            is_listed = name in listed and not name.endswith(tuple(DIGITS[3:]))
            yield _click_option(name, option, hidden=not is_listed)


def _click_option(name: str, option: Option, hidden: bool) -> click.Option:
    """Values stay text, for the settings to check."""
    flag = flag_of(name)
    if option.metavar:
        metavar = "|".join(RUNNERS) if name == "runner" else option.metavar
        flags = [*_SHORT_FLAGS.get(name, []), flag, name]
        return SectionOption(option.section, flags, metavar=metavar, help=option.help, hidden=hidden)
    if option.default is not False:
        flag += f"/--no-{flag.removeprefix('--')}"
    return SectionOption(
        option.section, [flag, name], is_flag=True, default=None, help=option.help, hidden=hidden
    )


def quiet_option() -> click.Option:
    return SectionOption(
        Section.RUNNING, ["-q", "--quiet"], is_flag=True, help="Show no progress and no summary."
    )


def explain_option() -> click.Option:
    return SectionOption(Section.RUNNING, ["--explain"], is_flag=True, help="Print the plan and run nothing.")


class PassingCommand(Command):
    """A command that hands the options which only mrjob knows to its callback, as `mrjob_args`."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        options = (option for option in self.get_params(ctx) if isinstance(option, click.Option))
        own = {flag: not option.is_flag for option in options for flag in option.opts + option.secondary_opts}
        kept: list[str] = []
        passed: list[str] = []
        rest, output_dir = list(args), None
        while rest and rest[0] != "--":
            flag = rest[0].partition("=")[0] if rest[0].startswith("--") else rest[0][:2]
            if flag == "--output-dir" and (folder := rest[0].partition("=")[2] or "".join(rest[1:2])):
                output_dir = folder.rstrip("/") + "/"
                rest[: 1 + (rest[0] == flag)] = ["--output", output_dir]
                continue
            takes_value = (
                own.get(flag)
                if flag in own or not flag.startswith("-") or flag == "-"
                else _mrjob_takes_value(flag)
            )
            count = 1 + bool(takes_value and rest[0] == flag)
            (kept if flag in own or takes_value is None else passed).extend(rest[:count])
            del rest[:count]
        remaining = super().parse_args(ctx, kept + rest)
        ctx.params[MRJOB_ARGS] = passed
        if output_dir and ctx.params.get("output") == output_dir and ctx.params.get("runner") == "hadoop":
            from skyjoin.runners.mrjob.backends.arguments import on_hdfs

            # As for any mrjob job, and unlike -o, a plain path is then on HDFS.
            ctx.params["output"] = on_hdfs(output_dir)
        return remaining


def _mrjob_takes_value(flag: str) -> bool | None:
    from skyjoin.runners.mrjob.backends.arguments import takes_value

    return takes_value(flag)
