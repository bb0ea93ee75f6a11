import runpy

import geopandas
import pandas as pd
import pytest
from astropy.table import Table

from tests.support.real_data import REPOSITORY

FOLDER = REPOSITORY / "sampledata"


def rows_of_layer(layer):
    return layer.to_wkt(rounding_precision=6).assign(crs=str(layer.crs))


# These formats record the time or their library's version, so their rows are compared and not their bytes.
READERS = {
    ".fits": lambda path: Table.read(path).to_pandas(),
    ".parquet": pd.read_parquet,
    ".geoparquet": lambda path: rows_of_layer(geopandas.read_parquet(path)),
    ".geojson": lambda path: rows_of_layer(geopandas.read_file(path)),
    ".gpkg": lambda path: rows_of_layer(geopandas.read_file(path)),
}


def data_files(folder):
    endings = {".csv", ".tsv", *READERS}
    return sorted(path.relative_to(folder) for path in folder.rglob("*") if path.suffix in endings)


@pytest.mark.slow
def test_the_script_makes_the_committed_files(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(FOLDER)
    runpy.run_path(str(FOLDER / "generate.py"))["write_all"](tmp_path)
    assert data_files(tmp_path) == data_files(FOLDER)
    for name in data_files(FOLDER):
        made, committed = tmp_path / name, FOLDER / name
        if name.suffix in READERS:
            read = READERS[name.suffix]
            pd.testing.assert_frame_equal(read(made), read(committed), rtol=1e-9, obj=str(name))
        else:
            assert made.read_bytes() == committed.read_bytes(), name
