"""CSV that has an ECSV header, as Gaia's bulk files do."""

import gzip

from astropy.table import Table

from skyjoin.io import workspace
from skyjoin.io.contract import ReadOptions
from skyjoin.io.sources import opening

GAIA = b"""# %ECSV 1.0
# ---
# delimiter: ','
# datatype:
# -
#   name: source_id
#   datatype: int64
# -
#   name: a
#   unit: rad
#   datatype: float64
#   meta: !!omap
#   - {ucd: pos.eq.ra;meta.main}
# - {name: d, unit: deg, datatype: float64, meta: {ucd: pos.eq.dec;meta.main}}
# - {name: pm, unit: mas.yr**-1, datatype: float32, description: Total proper motion}
source_id,a,d,pm
5841155522559999999,2.620175803,-2.5,null
2,2.620175803,-2.5,1.5
"""


def test_units_and_ucds_are_kept(cli):
    gaia, reference = (
        cli.file("gaia.csv.gz", gzip.compress(GAIA)),
        cli.file("ref.csv", "ra,dec\n150.125,-2.5\n"),
    )
    assert cli("xmatch", gaia, reference, "--radius", "1arcsec", "--ordered", "-o", "out.ecsv").code == 0
    result = Table.read("out.ecsv")
    assert result["source_id_1"].tolist() == [5841155522559999999, 2]
    assert result["pm_1"].tolist() == [None, 1.5]
    assert (result["pm_1"].unit, result["pm_1"].description) == ("mas / yr", "Total proper motion")


def test_it_is_still_read_in_blocks(cli):
    with workspace.opened(None) as space:
        assert opening.open_source(cli.file("gaia.csv.gz", gzip.compress(GAIA)), ReadOptions(), space).is_text
