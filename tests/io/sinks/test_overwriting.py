"""No output takes the place of a file that the run reads."""

import os
import subprocess
import zipfile
from pathlib import Path

import geopandas
import pytest
import shapely

from skyjoin.errors import UsageError
from skyjoin.io.sinks import destination

CSV = "n,ra,dec\na,1,2\n"


def assert_refused(cli, given, output):
    before = Path(output).read_bytes()
    cli("select", given, "-o", output, "--format", "csv").fails(2, output, "overwritten")
    cli("select", given, "--rejects", output).fails(2, output, "overwritten")
    assert Path(output).read_bytes() == before


def test_a_zip_file_that_is_an_input(cli):
    with zipfile.ZipFile("a.zip", "w") as archive:
        archive.writestr("a.csv", CSV)
    os.symlink("a.zip", "link.csv")
    assert_refused(cli, "a.zip", "a.zip")
    assert_refused(cli, "*.zip", "link.csv")


def test_a_shapefiles_sidecars_but_not_its_namesakes(cli):
    geopandas.GeoDataFrame({"n": ["a"]}, geometry=[shapely.Point(1, 2)], crs=4326).to_file("a.shp")
    assert_refused(cli, "a.shp", "a.dbf")
    assert_refused(cli, "a.shp", "a.prj")
    assert cli("select", "a.shp", "-o", cli.file("a.csv", "an earlier result")).code == 0


def test_the_description_of_a_folder(cli):
    assert cli("select", cli.file("a.csv", CSV), "-o", "parts/").code == 0
    assert_refused(cli, "parts", "parts/_schema.json")


def test_the_file_behind_standard_input(cli):
    with open(cli.file("a.csv", CSV)) as file:
        done = subprocess.run(["skyjoin", "select", "-", "-o", "a.csv"], stdin=file, capture_output=True)
    assert done.returncode == 2 and b"overwritten" in done.stderr


@pytest.mark.parametrize(("read", "output"), [("a.reg", "./a.reg"), ("s3a://b/moc.fits", "s3://b/moc.fits")])
def test_another_file_that_is_read(cli, read, output):
    cli.file("a.reg", "fk5")
    with pytest.raises(UsageError, match="also an input"):
        destination.refuse_overwriting([None, output], [], [read])
