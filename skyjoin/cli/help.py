"""What `-h` prints: a command's options in sections, and one example."""

import re
from itertools import pairwise
from typing import Any

import click

from skyjoin.io import storage
from skyjoin.settings.declaration import Section

_PAYER = r"--request-payer\d?"
EXAMPLES = {
    "xmatch": "optical.csv infrared.csv --radius 1arcsec --find nearest -o pairs.fits",
    "join": "county.tsv stores.tsv --predicate contains --aggregate 'count() as stores'",
    "associate": "xray.csv optical.csv infrared.csv --radius 15 --err err:arcsec --find best",
    "select": "optical.csv --in 'cone(150.1, 2.2, 0.05)' --where 'mag < 21' -o bright.parquet",
    "info": "optical.csv",
    "group": "optical.csv --radius 10arcsec --keep first",
    "density": "optical.csv --x ra --y dec --radius 0.01 --extent 150,2,150.3,2.3 --size 99,99 -o map.png",
    "import": "optical optical.csv --db sky",
    "tables": "--db sky",
    "link": "optical infrared --radius 1arcsec --db sky",
    "objects": "stars optical --radius 1arcsec --db sky",
    "footprint": "optical -o optical.moc.fits --db sky",
    "query": "'id, mag FROM optical WHERE mag < 19 ORDER BY mag LIMIT 10' --db sky",
    "drop": "optical --db sky",
    "emr-steps": "xmatch s3://BUCKET/a/ s3://BUCKET/b/ --radius 1 -o s3://BUCKET/pairs --code s3://BUCKET/code",
    "rerun": "FOLDER/run-1a2b/join-00007.task --pdb",
}


class SectionOption(click.Option):
    """An option that is listed under a heading. A plain click option is listed under the first."""

    def __init__(self, section: Section, flags: list[str], **attributes: Any) -> None:
        super().__init__(flags, **attributes)
        self.section = section


class Command(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """As in AWS's own command, `--request-payer` may be followed by its only value."""
        kept = [
            re.sub(rf"^({_PAYER})=requester$", r"\1", word)
            for before, word in pairwise(["", *args])
            if not (word == "requester" and re.fullmatch(_PAYER, before))
        ]
        try:
            return super().parse_args(ctx, kept)
        except click.UsageError as error:
            printable = storage.printable_text(error.message)
            if printable == error.message:
                raise
            raise click.UsageError(printable, ctx) from None

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        records: dict[Section, list[tuple[str, str]]] = {section: [] for section in Section}
        for option in self.get_params(ctx):
            if isinstance(option, click.Option) and (record := option.get_help_record(ctx)):
                usual = Section.RUNNING if "--help" in option.opts else Section.MAIN
                records[getattr(option, "section", usual)].append(record)
        for section in Section:
            if records[section]:
                with formatter.section(section.value):
                    formatter.write_dl(records[section])

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        super().format_epilog(ctx, formatter)
        is_step = ctx.parent and ctx.parent.command.name == "emr-steps"
        name = "emr-steps" if is_step else str(self.name)
        if example := EXAMPLES.get(name):
            is_join_step = is_step and self.name == "join"
            example = (
                example.replace("xmatch", "join").replace("--radius", "--distance")
                if is_join_step
                else example
            )
            formatter.write(f"\nExample:\n  skyjoin {name} {example}\n")
