"""Lists a command's options in the signature and docstring of its Python function, for `help()`."""

import inspect
import textwrap
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

from skyjoin.runners.registry import RUNNERS
from skyjoin.settings import numbered_forms, unnumbered_options_of, values
from skyjoin.settings.spelling import in_keywords

Function = TypeVar("Function", bound=Callable[..., Any])


class Keyword(NamedTuple):
    names: Sequence[str]
    """The keyword, and any numbered forms."""
    annotation: str
    help: str


INTO = Keyword(
    ["into"],
    values.one_of(["pandas", "geopandas", "astropy", "polars", "stream"]).annotation,
    "Give that library's table, with nothing lost, or a pyarrow.RecordBatchReader.",
)
INDEX = Keyword(["index"], "bool", "True adds each input's frame index, or its row numbers from 0.")
MRJOB_ARGS = Keyword(["mrjob_args"], "Sequence[str]", "Options for mrjob.")
PROGRESS = Keyword(["progress"], "bool", "Show progress bars.")


def lists_options(
    command: str, *python_only: Keyword, but: Sequence[str] = ()
) -> Callable[[Function], Function]:
    """Decorate a function whose `**options` are those of `command`, `but` for some, and `python_only`."""

    def decorate(function: Function) -> Function:
        signature = inspect.signature(function)
        *named, rest = signature.parameters.values()
        parameters: dict[str, inspect.Parameter] = {}
        lines = [inspect.getdoc(function) or "", "", "Options", "-------"]
        for forms, annotation, help in (*_keywords_of(command), *python_only):
            names = [name for name in forms if name not in signature.parameters]
            if not names or forms[0] in but:
                continue
            lines += [f"{', '.join(names)} : {annotation}", textwrap.indent(textwrap.fill(help, 100), "    ")]
            for name in names:
                types = f"{parameters[name].annotation} | {annotation}" if name in parameters else annotation
                parameters[name] = inspect.Parameter(
                    name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=types
                )
        function.__doc__ = "\n".join(lines)
        function.__signature__ = signature.replace(parameters=[*named, *parameters.values(), rest])  # type: ignore[attr-defined]
        return function

    return decorate


def _keywords_of(command: str) -> Iterator[Keyword]:
    for name, option in unnumbered_options_of(command).items():
        value_type = values.one_of(list(RUNNERS)) if name == "runner" else option.type
        help = in_keywords(option.help)
        if "," in option.metavar and "|" not in option.metavar:
            help = f"{option.metavar}. {help}"
        yield Keyword([name, *numbered_forms(command, name)], value_type.annotation, help)
