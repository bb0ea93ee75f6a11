"""KML, KMZ, GML, geodatabases, and layers of curved types."""

import gzip
import json
import os
import shutil
import sqlite3
import struct
import threading
import zipfile
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pyarrow as pa
import pyogrio
import pytest
import shapely

import skyjoin
from tests.support import sample_files

KML = '<?xml version="1.0"?>{}<kml xmlns="http://www.opengis.net/kml/2.2"><Document>{}</Document></kml>'
GML = """<?xml version="1.0"?>
<wfs:FeatureCollection xmlns:wfs="http://www.opengis.net/wfs" xmlns:gml="http://www.opengis.net/gml"
 xmlns:my="http://example.org/my" xmlns:xlink="http://www.w3.org/1999/xlink"
 xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" xsi:schemaLocation="http://example.org/my
 {server}/wfs?SERVICE=WFS&amp;VERSION=1.1.0&amp;REQUEST=DescribeFeatureType&amp;TYPENAME=my:town">
<gml:featureMember><my:town gml:id="t1"><my:zip>{zip}</my:zip><my:people>12</my:people>
<my:owner xlink:href="{server}/owners#a"/>
<my:place><gml:Point srsName="urn:ogc:def:crs:EPSG::4326">
<gml:pos>-2.5 150.125</gml:pos></gml:Point></my:place>
</my:town></gml:featureMember></wfs:FeatureCollection>
"""


def placemark(name):
    return (
        f"<Placemark><name>{name}</name><Point><coordinates>150.125,-2.5,0</coordinates></Point></Placemark>"
    )


def matched(cli, name, *options, place="13.125,-2.25"):
    return cli("xmatch", name, cli.file("ref.csv", f"id,lon,lat\nA,{place}\n"), "--radius", "1m", *options)


@pytest.fixture
def server():
    """The address of a server, and the list of what it was asked for."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            self.send_error(404)

    with HTTPServer(("127.0.0.1", 0), Handler) as running:
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{running.server_port}", requests
        running.shutdown()


def names_in(done):
    return [value for row in done.rows for column, value in row.items() if column.lower() == "name_1"]


@pytest.mark.parametrize("ending", ["kml", "kmz", "gml", "gdb"])
def test_a_layer_is_read_and_nothing_is_left_beside_it(cli, ending):
    name = sample_files.write(f"a.{ending}")
    before = {*os.listdir(), "ref.csv"}
    assert names_in(matched(cli, name)) == ["star03"]
    assert set(os.listdir()) == before


def test_a_layer_is_read_however_it_is_packed(cli):
    shutil.make_archive("a.gdb", "zip", ".", sample_files.write("a.gdb"))
    cli.file("a.gml.gz", gzip.compress(Path(sample_files.write("a.gml")).read_bytes()))
    shutil.copy("a.gml", "b.xml")
    with zipfile.ZipFile(sample_files.write("a.kmz"), "a") as archive:
        archive.writestr("files/icon.png", b"\x89PNG")
    for name in ("a.gdb.zip", "a.gdb/", "a.gml.gz", "b.xml", "a.kmz"):
        assert names_in(matched(cli, name)) == ["star03"]


def test_the_folders_of_a_kml_file_are_its_tables(cli):
    inner = f"<Folder><name>inner</name>{placemark('b')}</Folder>"
    folders = f"<Folder><name>none</name></Folder><Folder><name>outer</name>{placemark('a')}{inner}</Folder>"
    name = cli.file("a.kml", KML.format("", folders))
    matched(cli, name, place="150.125,-2.5").fails(2, "--table all")
    assert sorted(names_in(matched(cli, name, "--table1", "all", place="150.125,-2.5"))) == ["a", "b"]


@pytest.mark.parametrize("code", ["007", "12345678901234567890123"])
def test_gml_is_read_without_fetching_what_it_names(cli, server, code):
    address, requests = server
    schema = (
        f'<xs:schema xmlns:xs="http://www.w3.org/2001/XMLSchema"><xs:include schemaLocation="{address}/s"/>'
    )
    cli.file("a.xsd", f"{schema}</xs:schema>")
    name = cli.file("a.gml", GML.format(server=address, zip=code))
    assert matched(cli, name, "--where", "people_1 > 5", place="150.125,-2.5").column("zip_1") == [code]
    assert requests == []


def test_kml_is_read_without_following_its_links(cli, server):
    address, requests = server
    link = f"<NetworkLink><Link><href>{address}/more.kml</href></Link></NetworkLink>"
    styled = placemark("a").replace("<Point>", f"<styleUrl>{address}/styles.kml#a</styleUrl><Point>")
    assert names_in(matched(cli, cli.file("a.kml", KML.format("", link + styled)), place="150.125,-2.5")) == [
        "a"
    ]
    assert requests == []


@pytest.mark.parametrize("name", ["a.kml", "a.gml", "a.geojson"])
def test_a_file_cannot_bring_in_another(cli, name):
    other = Path(cli.file("other.csv", "a,b\nsecret,1\n")).absolute()
    entity = f'<!DOCTYPE kml [<!ENTITY other SYSTEM "{other.as_uri()}">]>'
    cli("select", cli.file(name, KML.format(entity, placemark("&other;")))).fails(1, name, "entity")
    layer = f'<OGRVRTLayer name="other"><SrcDataSource>{other}</SrcDataSource></OGRVRTLayer>'
    cli("select", cli.file(name, f"<OGRVRTDataSource>{layer}</OGRVRTDataSource>")).fails(1, name, "elsewhere")


@pytest.mark.filterwarnings("ignore:.*without position")
@pytest.mark.parametrize(
    ("kind", "shape"),
    [
        ("MULTISURFACE", "MULTISURFACE (((0 0, 4 0, 0 4, 0 0)))"),
        ("MULTISURFACE", "MULTISURFACE Z (CURVEPOLYGON Z (COMPOUNDCURVE Z ((0 0 1, 4 0 1, 0 4 1, 0 0 1))))"),
        ("CURVEPOLYGON", "CURVEPOLYGON (CIRCULARSTRING (0.5 1, 1.5 1, 0.5 1))"),
        ("MULTICURVE", "MULTICURVE ((0 0, 2 2))"),
        ("GEOMETRY", "COMPOUNDCURVE ((0 0, 2 2))"),
    ],
)
def test_curved_types_are_lines_and_polygons(cli, kind, shape):
    _, rows = pyogrio.read_arrow(cli.file("shapes.csv", f'n,WKT\na,\nb,"{shape}"\n'), columns=["n"])
    pyogrio.write_arrow(
        rows, "a.gpkg", geometry_name="wkb_geometry", geometry_type="Unknown", crs="EPSG:3857"
    )
    with closing(sqlite3.connect("a.gpkg")) as database, database:
        database.execute("UPDATE gpkg_geometry_columns SET geometry_type_name = ?", [kind])
    found = skyjoin.join("a.gpkg", pa.table({"x": [1, 3], "y": [1, 3]}), crs="EPSG:3857")
    assert (found["n_1"].to_pylist(), found["x_2"].to_pylist()) == (["b"], [1])


@pytest.mark.filterwarnings("ignore:Non closed ring")
@pytest.mark.parametrize("name", ["a.gpkg", "a.geojson", "a.fgb"])
def test_a_ring_that_is_not_closed_is_read(cli, name):
    ring = pa.table({"shape": [struct.pack("<BIII8d", 1, 3, 1, 4, 0, 0, 4, 0, 4, 1, 0, 4)]})
    pyogrio.write_arrow(ring, name, geometry_name="shape", geometry_type="Polygon", crs="EPSG:3857")
    found = skyjoin.join(name, pa.table({"x": [1, 3], "y": [1, 3]}), crs="EPSG:3857", into="geopandas")
    assert found["x_2"].tolist() == [1] and shapely.area(found.geometry[0]) == 10


def test_a_placemarks_extended_data_gives_columns(cli):
    data = '<ExtendedData><Data name="zip"><value>007</value></Data></ExtendedData><Point>'
    name = cli.file("a.kml", KML.format("", placemark("a").replace("<Point>", data)))
    assert cli("select", name).column("zip") == ["007"]


def linked_geojson(address, properties=None, geometry=None):
    point = {"type": "Point", "coordinates": [500000, 0], **(geometry or {})}
    feature = {"type": "Feature", "properties": properties or {"n": 1}, "geometry": point}
    return json.dumps({"type": "FeatureCollection", "features": [feature], "crs": link_to(address)})


def link_to(address):
    return {"type": "link", "properties": {"href": address, "url": address, "type": "proj4"}}


@pytest.mark.parametrize(
    ("usual", "spelling"), [("", ""), ('"link"', '"URL"'), ('"crs"', '"CRS"'), ('"crs"', r'"\u0063rs"')]
)
def test_a_link_to_a_crs_is_not_fetched_and_crs_stands_in(cli, server, usual, spelling):
    address, requests = server
    text = linked_geojson(address, geometry={"crs": link_to(address)})
    name = cli.file("a.geojson", text.replace(usual, spelling))
    places = cli.file("ref.csv", "id,lon,lat\nA,3,0\n")
    cli("join", name, places, "--distance", "1m").fails(1, name, "--crs")
    systems = "--crs1", "EPSG:32631", "--crs2", "EPSG:4326"
    assert cli("join", name, places, "--distance", "1m", *systems).column("id_2") == ["A"]
    assert cli("select", name, "--crs", "EPSG:32631", "-o", "new.gpkg").code == 0
    assert matched(cli, "new.gpkg", place="3,0").column("id_2") == ["A"]
    assert requests == []


def test_a_link_that_holds_an_epsg_code_needs_no_fetch(cli, server):
    address, requests = server
    # Were it fetched, it would be from this test's server.
    link = f"{address}//spatialreference.org/ref/epsg/32631/proj4/"
    name = cli.file("a.geojson", linked_geojson(link, properties={"crs": link_to(address)}))
    found = skyjoin.xmatch(name, pa.table({"lon": [3.0], "lat": [0.0]}), radius="1m")
    assert [json.loads(text) for text in found["crs_1"].to_pylist()] == [link_to(address)]
    assert requests == []


def test_a_link_in_loose_json_is_not_fetched_either(cli, server):
    address, requests = server
    link = json.dumps(link_to(address))
    for member in (f"'crs': {link}", f'"crs" /* a */ : // b\n {link}', f'"crs": {link[:-1]},}}'):
        name = cli.file("a.geojson", f'{{"type": "Point", "coordinates": [1, 2], {member}}}')
        cli("select", name).fails(1, name, "is a link")
    assert requests == []


def test_a_gdal_pipeline_is_not_run(cli, server):
    address, requests = server
    pipeline = {"type": "gdal_streamed_alg", "command_line": f"gdal vector pipeline ! read {address}/a.json"}
    cli("select", cli.file("a.json", json.dumps(pipeline))).fails(1, "a.json", "elsewhere")
    assert requests == []


def test_what_a_file_leaves_to_its_links_is_not_lost_in_silence(cli, server):
    address, requests = server
    link = f"<NetworkLink><Link><href>{address}/more.kml</href></Link></NetworkLink>"
    cli("select", cli.file("a.kml", KML.format("", link))).fails(1, "a.kml", "NetworkLink")
    assert "not followed" in cli("select", cli.file("a.kml", KML.format("", link + placemark("a")))).err
    gml = GML.format(server=address, zip=1)
    linked = gml.replace("</wfs:", f'<gml:featureMember xlink:href="{address}/b.gml#t2"/></wfs:')
    assert "not followed" in cli("select", cli.file("a.gml", linked)).err
    parts = '<gml:MultiPoint><gml:pointMember xlink:href="#p"/><gml:pointMember><gml:Point '
    gml = gml.replace("<gml:Point ", parts).replace(
        "</my:place>", "</gml:pointMember></gml:MultiPoint></my:place>"
    )
    cli("select", cli.file("a.gml", gml)).fails(1, "a.gml", "pointMember")
    assert requests == []


@pytest.mark.parametrize(
    ("prefix", "ending"), [("new!", "gpkg"), ("v1;", "shp"), ("old!/", "gml"), ("new!", "gdb")]
)
def test_a_name_is_not_taken_for_a_uri(cli, prefix, ending):
    sample_files.write(f"a.{ending}")
    for name in os.listdir():
        os.renames(name, prefix + name)
    assert names_in(matched(cli, f"{prefix}a.{ending}")) == ["star03"]
