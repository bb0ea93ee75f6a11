"""What `-h` prints: a command's options in sections, and one example."""

import click

_SECTIONS = {
    "Positions": "ra dec lon lat position geom edges x y frame ra_unit "
    "crs to_crs planar make_valid time no_position",
    "Errors and motions": "sigma err err_ellipse err_radec semiaxes pmra pmdec epoch no_motion shift",
    "Filters": "in_ bounds where1 where2 where3 where4 where5 where6 where",
    "Reading": "header delimiter decimal encoding input_format table null rejects db",
    "The result": (
        "output format columns suffixes measures aggregate group_by ordered order_by limit plot "
        "append replace"
    ),
    "Running": "runner master workers memory work_dir tile_rows index explain quiet help",
}
_SECTION_OF = {name: title for title, names in _SECTIONS.items() for name in names.split()}
EXAMPLES = {
    "xmatch": "optical.csv infrared.csv --radius 1arcsec --find nearest -o pairs.fits",
    "join": "county.tsv stores.tsv --predicate contains --aggregate 'count() as stores'",
    "associate": "xray.csv optical.csv infrared.csv --radius 15 --err err:arcsec --find best",
    "select": "optical.csv --in 'cone(150.1, 2.2, 0.05)' --where 'mag < 21' -o bright.parquet",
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


class Command(click.Command):
    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {title: [] for title in ("Options", *_SECTIONS)}
        for option in self.get_params(ctx):
            if isinstance(option, click.Option) and (record := option.get_help_record(ctx)):
                name = "help" if "--help" in option.opts else str(option.name)
                sections[_SECTION_OF.get(name, "Options")].append(record)
        for title, records in sections.items():
            if records:
                with formatter.section(title):
                    formatter.write_dl(records)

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
