"""Parts of one input that declare different things."""

import pyarrow as pa
import pytest
from astropy.table import Table
from pyarrow import feather

from skyjoin.io.columns.tags import EDGES, GEOMETRY, ORIENTATION


def test_a_unit_counts_though_the_first_part_declares_none(cli):
    for name, unit in [("a", None), ("b", "rad"), ("c", "deg")]:
        Table({"ra": [1.0], "dec": [0.0]}, units={"ra": unit} if unit else None).write(f"{name}.fits")
    near = cli.file("near.csv", "ra,dec\n57.29578,0\n")
    assert len(cli("xmatch", "[ab].fits", near, "--radius", "1arcsec").rows) == 2
    cli("select", "*.fits").fails(1, "c.fits", "another unit")


@pytest.mark.parametrize("declared", [{EDGES: "spherical"}, {ORIENTATION: "counterclockwise"}])
def test_shapes_that_mean_different_things_are_refused(cli, declared):
    for name, tags in [("a", {}), ("b", declared)]:
        schema = pa.schema([pa.field("wkt", pa.string(), metadata={GEOMETRY: "text"} | tags)])
        feather.write_feather(pa.table({"wkt": ["POINT (1 2)"]}, schema), f"{name}.arrow")
    cli("select", "*.arrow").fails(1, "b.arrow", "edges or orientation")
