"""One small table in each format, written by the libraries that people use."""

import bz2
import gzip
import zipfile
from pathlib import Path

import numpy as np
import pyarrow as pa

ROW_COUNT = 12
NAMES = [f"star{number:02}" for number in range(ROW_COUNT)]
TABLE = pa.table({"name": NAMES, "ra": 10.125 + np.arange(ROW_COUNT), "dec": np.arange(ROW_COUNT) - 5.25})
_ROWS = list(zip(*TABLE.to_pydict().values(), strict=True))
_CSV = ("name,ra,dec\n" + "".join(f"{name},{ra},{dec}\n" for name, ra, dec in _ROWS)).encode()


def write(name):
    """Write the table in the format of the name's ending."""
    path = Path(name)
    _WRITERS[name.partition(".")[2]](path)
    return name


def _with_astropy(format):
    def write(path, **options):
        from astropy.table import Table

        Table(TABLE.to_pydict()).write(str(path), format=format, **options)

    return write


def _with_gdal(driver, **options):
    def write(path):
        import pyogrio
        import shapely

        points = shapely.to_wkb(shapely.points(TABLE["ra"], TABLE["dec"]))
        layer = pa.table({"name": NAMES, "shape": points})
        kind = {"geometry_name": "shape", "geometry_type": "Point", "crs": "EPSG:4326"}
        pyogrio.write_arrow(layer, str(path), driver=driver, layer="stars", **kind, **options)

    return write


def _with_pandas(engine):
    return lambda path: TABLE.to_pandas().to_excel(path, engine=engine, index=False)


def _zipped(inner_name):
    def write_zip(path):
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.write(write(inner_name))

    return write_zip


def _parquet(path):
    import pyarrow.parquet as pq

    pq.write_table(TABLE, path, row_group_size=5)


def _arrow(new_writer):
    def write(path):
        with new_writer(str(path), TABLE.schema) as writer:
            writer.write_table(TABLE, max_chunksize=5)

    return write


def _lines(head, line):
    return lambda path: path.write_text(head + "".join(line.format(*row) + "\n" for row in _ROWS))


def _star_list(path):
    lines = (f"{name:15} 00 {int(ra)} 30.0 {int(dec) + 20} 15 00 2000 # x\n" for name, ra, dec in _ROWS)
    path.write_text("".join(lines))


def _folder_of_parts(path):
    import skyjoin

    skyjoin.select(write("source.csv"), output=f"{path}/", format="tsv")


def _compressed(compress):
    return lambda path: path.write_bytes(compress(_CSV))


_WRITERS = {
    "csv": _compressed(bytes),
    "csv.gz": _compressed(lambda text: gzip.compress(text, mtime=0)),
    "csv.bz2": _compressed(bz2.compress),
    "csv.zst": _compressed(lambda text: pa.compress(text, "zstd", asbytes=True)),
    "zip": _zipped("inner.csv"),
    "tsv": _lines("name\twkt\n", "{}\tPOINT ({} {})"),
    "txt": _star_list,
    "reg": _lines("fk5\n", 'circle({1},{2},3") # text={{{0}}}'),
    "parquet": _parquet,
    "feather": _arrow(pa.ipc.new_file),
    "arrows": _arrow(pa.ipc.new_stream),
    "fits": _with_astropy("fits"),
    "vot": _with_astropy("votable"),
    "binary.vot": lambda path: _with_astropy("votable")(path, tabledata_format="binary2"),
    "ecsv": _with_astropy("ascii.ecsv"),
    "ipac": _with_astropy("ascii.ipac"),
    "mrt": _with_astropy("ascii.mrt"),
    "xlsx": _with_pandas("openpyxl"),
    "ods": _with_pandas("odf"),
    "geojson": _with_gdal("GeoJSON"),
    "gpkg": _with_gdal("GPKG"),
    "fgb": _with_gdal("FlatGeobuf"),
    "shp": _with_gdal("ESRI Shapefile"),
    "kml": _with_gdal("KML"),
    "kmz": _zipped("doc.kml"),
    "gml": _with_gdal("GML"),
    "gdb": _with_gdal("OpenFileGDB"),
    "parts": _folder_of_parts,
}
ENDINGS = tuple(_WRITERS)
