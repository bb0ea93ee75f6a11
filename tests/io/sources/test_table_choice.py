"""Files that hold several tables."""

import zipfile
from pathlib import Path

import geopandas
import pandas as pd
import pytest
from astropy.io import fits, votable
from astropy.io.votable.tree import Resource, TableElement, VOTableFile
from astropy.table import Table

from skyjoin.io import workspace
from skyjoin.io.contract import ReadOptions
from skyjoin.io.sources.opening import open_source

NORTH = pd.DataFrame({"n": ["a"], "ra": [10.5], "dec": [40.5]})
SOUTH = pd.DataFrame({"n": ["b"], "ra": [20.5], "dec": [-40.5]})
OTHER = pd.DataFrame({"n": ["c"], "ra": [30.5], "dec": [0.5], "z": [0.25]})


def write_fits(tables):
    hdus = [fits.BinTableHDU(Table.from_pandas(rows), name=name) for name, rows in tables.items()]
    fits.HDUList([fits.PrimaryHDU(), *hdus]).writeto("t.fits")
    return "t.fits"


def write_votable(tables):
    document = VOTableFile()
    document.resources.append(Resource())
    for name, rows in tables.items():
        element = TableElement.from_table(document, Table.from_pandas(rows))
        element.name = name
        document.resources[0].tables.append(element)
    votable.writeto(document, "t.vot")
    return "t.vot"


def write_workbook(tables):
    with pd.ExcelWriter("t.xlsx") as book:
        for name, rows in tables.items():
            rows.to_excel(book, sheet_name=name, index=False)
    return "t.xlsx"


def write_vizier(tables):
    sections = (f"#Table\t{name}:\n" + rows.to_csv(sep="\t", index=False) for name, rows in tables.items())
    Path("t.tsv").write_text("\n".join(sections))
    return "t.tsv"


def as_layer(rows):
    return geopandas.GeoDataFrame(rows, geometry=geopandas.points_from_xy(rows.ra, rows.dec), crs=4326)


def write_geopackage(tables):
    for name, rows in tables.items():
        as_layer(rows).to_file("t.gpkg", layer=name)
    return "t.gpkg"


def zip_of(paths):
    with zipfile.ZipFile("t.zip", "w") as archive:
        for path in paths:
            archive.write(path)
    return "t.zip"


def write_zipped_shapefiles(tables):
    for name, rows in tables.items():
        as_layer(rows).to_file(f"{name}.shp")
    return zip_of(sorted(Path().iterdir()))


def write_zipped_fits_with_readme(tables):
    Path("README").write_text("Two halves.")
    return zip_of([write_fits(tables), "README"])


WRITERS = [
    write_fits,
    write_votable,
    write_workbook,
    write_vizier,
    write_geopackage,
    write_zipped_shapefiles,
    write_zipped_fits_with_readme,
]


def warnings_of(name, **options):
    with workspace.opened(None) as space:
        return open_source(name, ReadOptions(position_columns=(), **options), space).warnings


@pytest.mark.parametrize("write", WRITERS)
@pytest.mark.many_cases
def test_tables_with_the_same_columns_are_refused_and_the_advice_reads_them(cli, write):
    name = write({"NORTH": NORTH, "SOUTH": SOUTH})
    cli("select", name).fails(2, name, "NORTH", "SOUTH", "--table all")
    assert cli("select", name, "--table", "all", "--ordered").column("n") == ["a", "b"]
    assert cli("select", name, "--table", "SOUTH").column("n") == ["b"]
    assert warnings_of(name, table="all") == ()


@pytest.mark.parametrize("write", WRITERS)
@pytest.mark.many_cases
def test_of_tables_with_different_columns_the_first_is_read_with_a_warning(cli, write):
    name = write({"NORTH": NORTH, "OTHER": OTHER})
    done = cli("select", name)
    [warning] = warnings_of(name)
    assert done.column("n") == ["a"] and "has 2 tables" in warning and warning in done.err
    assert warnings_of(name, table="1") == ()


def test_alike_tables_among_others_are_read_by_their_numbers(cli):
    name = write_fits({"NORTH": NORTH, "OTHER": OTHER, "SOUTH": SOUTH})
    cli("select", name).fails(2, "--table 1,3")
    cli("import", "t", name, "--db", "db").fails(2, "--table 1,3")
    assert cli("select", name, "--table", "1,3", "--ordered").column("n") == ["a", "b"]


def test_an_empty_sheet_after_the_table_does_no_harm(cli):
    name = write_workbook({"NORTH": NORTH, "Sheet2": pd.DataFrame()})
    assert cli("select", name).column("n") == ["a"]


def test_a_table_beside_a_zipped_shapefile_is_not_left_out_in_silence(cli):
    OTHER.to_csv("more.csv", index=False)
    name = write_zipped_shapefiles({"NORTH": NORTH})
    assert "has 2 tables" in warnings_of(name)[0]
    assert cli("select", name, "--table", "more").column("n") == ["c"]


def test_a_warning_about_a_later_part_names_that_part(cli):
    cli.file("parts/a.csv", "n,ra,dec\na,1,2\n")
    cli.file("parts/b.csv", "Second night\nn,ra,dec\nb,1,2\n")
    assert warnings_of("parts") == ("parts/b.csv: skipped the title 'Second night'",)


def test_the_same_columns_in_another_order_are_refused_too(cli):
    name = write_fits({"NORTH": NORTH, "SOUTH": SOUTH[["dec", "ra", "n"]]})
    cli("select", name).fails(2, "same columns", "read each in turn")
