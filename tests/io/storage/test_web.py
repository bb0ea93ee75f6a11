"""Files on a web server: the rows that they give, what they cost, and how they fail."""

import gzip
import io
import os
import re
import shutil
import socket
import subprocess
import traceback
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import csv

import skyjoin
from minicluster.relay import CUT, relaying
from skyjoin.io import storage
from skyjoin.io.storage import addresses
from tests.support import nginx
from tests.support.runs import INFRARED, OPTICAL, SKY, expected_lines, lines_of

SECRETS = (nginx.PASSWORD, nginx.TOKEN.partition("=")[2])
PAGE = b"<!DOCTYPE html>\n<html><body>Please log in</body></html>\n"


@pytest.fixture
def no_waits(monkeypatch):
    waits = []
    monkeypatch.setattr("skyjoin.io.storage.web.time.sleep", waits.append)
    return waits


def parquet_bytes(table, **options):
    pq.write_table(table, file := io.BytesIO(), **options)
    return file.getvalue()


def wide_table(rows=40_000, seed=0):
    random = np.random.default_rng(seed)
    return pa.table({name: random.random(rows) for name in ("ra", "a", "b", "dec", *"cdefgh")})


def match_with(url):
    return ("xmatch", url, INFRARED, *SKY[3:])


@pytest.mark.many_cases
@pytest.mark.parametrize("name", ["t.csv", "t.csv.gz", "t.parquet", "t.fits", "t.vot", "t.arrow", "table"])
@pytest.mark.parametrize("way", [None, "whole", "moved", "password", "token"])
def test_a_file_gives_the_rows_of_its_local_copy(cli, web, name, way):
    if name == "table":
        shutil.copyfile(OPTICAL, name)
    else:
        assert cli("select", OPTICAL, "-o", name).code == 0
    web.put(name, name)
    assert lines_of(cli(*match_with(web.url(name, way)))) == expected_lines(cli, *match_with(name))


@pytest.mark.many_cases
@pytest.mark.parametrize("name", ["t.shp", "t.gpkg", "t.fgb", "t.geojson"])
@pytest.mark.parametrize("way", [None, "whole"])
def test_a_layer_keeps_its_columns_and_its_crs(web, name, way):
    geopandas = pytest.importorskip("geopandas")
    points = geopandas.points_from_xy([500_000], [0])
    geopandas.GeoDataFrame({"name": ["well"]}, geometry=points, crs=32633).to_file(web.root / name)
    [row] = skyjoin.select(web.url(name, way), to_crs="EPSG:4326", into="geopandas").itertuples()
    assert (row.name, round(row[-1].x, 6)) == ("well", 15)


@pytest.mark.parametrize("way", ["whole", "token"])
def test_a_region_can_be_on_the_web(cli, web, way):
    web.put("field.reg", b"icrs\ncircle(150.1, 2.2, 0.05)\n")
    expected = expected_lines(cli, "select", OPTICAL, "--in", "cone(150.1, 2.2, 0.05)")
    assert lines_of(cli("select", OPTICAL, "--in", web.url("field.reg", way))) == expected
    with pytest.raises(skyjoin.InputError, match=r"none\.reg: there is no such file"):
        skyjoin.select(OPTICAL, in_=web.url("none.reg", way))


def test_a_server_that_compresses_unasked_is_understood(cli, tmp_path):
    with nginx.serving(tmp_path, "gzip_static always; max_ranges 0;") as server:
        server.put("t.csv.gz", gzip.compress(OPTICAL.read_bytes()))
        server.put("page.csv.gz", gzip.compress(PAGE))
        assert len(cli("select", server.url("t.csv")).rows) == 2000
        cli("select", server.url("page.csv")).fails(1, "web page")


def test_https_needs_a_certificate_that_is_trusted(cli, tmp_path, monkeypatch):
    make = f"openssl req -x509 -newkey ed25519 -nodes -subj /CN=test -addext subjectAltName=IP:{nginx.HOST}"
    subprocess.run([*make.split(), "-keyout", "key.pem", "-out", "cert.pem"], check=True, capture_output=True)
    port = nginx.free_ports()[0]
    secure = f"listen {nginx.HOST}:{port} ssl; ssl_protocols TLSv1.3;"
    secure += f"ssl_certificate {tmp_path}/cert.pem; ssl_certificate_key {tmp_path}/key.pem;"
    with nginx.serving(tmp_path, secure) as server:
        server.put("t.csv", OPTICAL)
        cli("select", url := f"https://{nginx.HOST}:{port}/t.csv").fails(1, url, "certificate verify failed")
        monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(tmp_path / "cert.pem"))
        assert len(cli("select", url).rows) == 2000


@pytest.mark.slow
def test_workers_that_are_not_forked_know_the_secrets(web):
    table = wide_table(900_000)
    web.put("t.parquet", parquet_bytes(table, row_group_size=30_000, use_dictionary=False))
    found = skyjoin.select(web.url("t.parquet", "token"), columns="a", workers=2)
    assert found["a"].equals(table["a"])


def test_only_the_wanted_columns_are_fetched_and_the_footer_once(web):
    table = wide_table(200_000)
    content = parquet_bytes(table, row_group_size=25_000, use_dictionary=False)
    found = skyjoin.select(web.put("t.parquet", content), columns="ra,dec", ordered=True, workers=1)
    assert pa.table(found).to_pydict() == table.select(["ra", "dec"]).to_pydict()
    requests = web.requests()
    assert sum(request.body_bytes for request in requests) < 0.21 * len(content)
    assert len(requests) == 1 + 8 * 2
    assert len({request.connection for request in requests}) < len(requests)


def test_two_queries_of_one_address_are_two_tables(cli, tmp_path):
    by_query = 'location = /sync { if ($arg_t = "a") { rewrite ^ /a.csv? last; } rewrite ^ /b.csv? last; }'
    with nginx.serving(tmp_path, by_query) as server:
        server.put("a.csv", OPTICAL), server.put("b.csv", INFRARED)
        done = cli("xmatch", server.url("sync?t=a"), server.url("sync?t=b"), *SKY[3:])
    assert lines_of(done) == expected_lines(cli, *SKY)


def test_passing_faults_are_retried(cli, web, no_waits):
    content = np.random.default_rng(0).bytes(300_000)
    web.put("file", content)
    with relaying(web.port) as relay:
        url = web.url("file").replace(str(web.port), str(relay.port))
        relay.faults += [429, CUT, 500, 502]
        with storage.open_file(url) as file:
            assert file.read(10) == content[:10]
            relay.faults += [503, CUT, 504]
            assert file.read() == content[10:] and not relay.faults
        relay.faults += [CUT] * 6
        with pytest.raises(OSError, match=f"{url}: the answer broke off"):
            storage.first_bytes_of(url, 10)
        relay.faults += [503] * 6
        cli("select", f"{url}.csv").fails(1, f"{url}.csv", "503")


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ('add_header Content-Range "bytes 0-3/400"; return 200 "n\\n1\\n";', "a part of the file"),
        (
            'if ($http_range) { add_header ETag 1; return 200 "n\\n1\\n2\\n"; } return 200 "busy\\n";',
            "shorter than the file",
        ),
        ("add_header Content-Encoding gzip; max_ranges 0;", "broke off"),
    ],
)
def test_a_whole_answer_that_lacks_rows_is_an_error(cli, tmp_path, no_waits, answer, message):
    with nginx.serving(tmp_path, f"location /t.csv {{ {answer} }}") as server:
        # This lacks gzip's ending, and all that follows the first row.
        url = server.put("t.csv", gzip.compress(b"n\n1\n2\n", compresslevel=0)[:-10])
        cli("select", url).fails(1, url, message)


def test_a_page_in_place_of_a_shapefile_s_crs_is_an_error(cli, web):
    pytest.importorskip("geopandas").GeoSeries.from_xy([1], [2], crs=3857).to_file(web.root / "points.shp")
    web.put("points.cpg", PAGE)
    assert len(cli("select", web.url("points.shp")).rows) == 1
    web.put("points.prj", PAGE)
    cli("select", web.url("points.shp")).fails(1, "points.prj", "web page")


def test_a_server_that_asks_for_a_pause_gets_it(tmp_path, no_waits):
    busy = "location /busy { add_header Retry-After 7 always; return 429; }"
    with nginx.serving(tmp_path, busy) as server, pytest.raises(OSError, match="429"):
        storage.read_bytes(server.url("busy"))
    assert no_waits.count(7) == 5


@pytest.mark.parametrize("name", ["t.csv", "t.parquet", "t.vot", "table"])
def test_an_error_page_sent_as_200_is_no_table(cli, web, name):
    cli("select", web.put(name, PAGE)).fails(1, name, "web page")


def test_a_votable_that_starts_with_many_comments_is_no_page(cli, web):
    skyjoin.select(OPTICAL, output="t.vot", limit=3)
    declaration, rest = Path("t.vot").read_bytes().split(b"\n", 1)
    assert len(cli("select", web.put("t.vot", declaration + b"<!-- a -->\n" * 99 + rest)).rows) == 3


def test_a_missing_file_and_a_folder_are_errors(cli, web):
    web.put("parts/1.csv", OPTICAL)
    cli("select", web.url("none.csv")).fails(1, web.url("none.csv"), "no such file")
    cli("select", web.url("parts/", "indexed")).fails(1, "web page")
    cli("select", web.url("parts/*.csv")).fails(1, "cannot be listed")


@pytest.mark.parametrize("name", ["t.parquet", "t.csv"])
def test_a_file_that_changes_between_tasks_is_an_error(web, name):
    def put(seed):
        table, file = wide_table(8000, seed), io.BytesIO()
        if name == "t.csv":
            csv.write_csv(pa.table({"n": np.random.default_rng(seed).integers(10, 99, 60_000)}), file)
        url = web.put(name, file.getvalue() or parquet_bytes(table, compression="none"))
        os.utime(web.root / name, (seed, seed))
        return url

    with skyjoin.select(put(1), into="stream", workers=1) as batches:
        put(2)
        with pytest.raises(Exception, match="changed while it was read"):
            batches.read_all()


@pytest.mark.parametrize("way", ["password", "token"])
@pytest.mark.parametrize("runner", ["embedded", pytest.param("local", marks=pytest.mark.slow)])
def test_secrets_are_neither_printed_nor_stored(cli, web, tmp_path, way, runner):
    web.put("t.csv.gz", gzip.compress(OPTICAL.read_bytes())), web.put("t.csv", OPTICAL)
    how = ("-r", runner, "--work-dir", "work")
    runs = [
        cli(*match_with(web.url("t.csv", way)), *how, "-o", "pairs.parquet"),
        cli(*match_with(web.url("t.csv.gz", way)), *how, "--explain"),
        cli(*match_with(web.url("t.csv", way)), *how, "--ra1", "none"),
        cli(*match_with(web.url("none.csv", way)), *how),
    ]
    assert [done.code for done in runs] == [0, 0, 2, 1]
    stored = [path.read_bytes().decode("latin-1") for path in tmp_path.rglob("*") if path.is_file()]
    for text in (*stored, *(done.out + done.err for done in runs)):
        assert not any(secret in text for secret in SECRETS)


def test_a_misplaced_url_is_refused_without_its_secrets(cli, web):
    url = web.url("t.csv", "password") + f"?{nginx.TOKEN}"
    for place in ([], ["-o"], ["--rejects"], ["--work-dir"], ["--limit"]):
        done = cli("select", OPTICAL, *place, url)
        assert done.code == 2 and not any(secret in done.err for secret in SECRETS)
    done = cli(url)
    assert done.code == 2 and not any(secret in done.err for secret in SECRETS)


def test_python_refuses_a_misplaced_or_mistyped_url_without_its_secrets(web):
    url = web.url("t.csv", "password") + f"?{nginx.TOKEN}"
    mistyped = [Path(url), f" {url}", f"/vsicurl/{url}", url.removeprefix("http://")]
    misplaced = [(OPTICAL, {keyword: url}) for keyword in ("work_dir", "limit")]
    for table, options in [*((name, {}) for name in mistyped), *misplaced]:
        with pytest.raises(skyjoin.SkyjoinError, match=r"t\.csv") as raised:
            skyjoin.select(table, **options)
        assert not any(secret in str(raised.value) for secret in SECRETS)


def test_a_traceback_holds_no_secret(no_waits):
    with socket.socket() as unheard:
        unheard.bind((nginx.HOST, 0))
        url = f"http://ann:{SECRETS[0]}@{nginx.HOST}:{unheard.getsockname()[1]}/t.csv?{nginx.TOKEN}"
        with pytest.raises(skyjoin.SkyjoinError, match="Connection refused") as raised:
            skyjoin.select(url)
    printed = "".join(traceback.format_exception(raised.value))
    assert not any(secret in printed for secret in SECRETS)


def test_credentials_do_not_follow_a_redirect_elsewhere(cli, web):
    web.put("t.csv", OPTICAL)
    url = web.url("t.csv", "elsewhere").replace("//", f"//{nginx.USER}:{nginx.PASSWORD}@")
    assert len(cli("select", f"{url}?{nginx.TOKEN}").rows) == 2000
    sent = {(one.port, bool(one.authorization), nginx.TOKEN in one.path) for one in web.requests()}
    assert sent == {(web.port, True, True), (web.other_port, False, False)}


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("https://u:p@ss@host:8443/a@b/t.csv?x=1#top", "https://host:8443/a@b/t.csv"),
        ("HTTP://token@[::1]:80?x", "HTTP://[::1]:80"),
        ("https://u:p/a?ss@host/t.csv?x=y@z", "https://host/t.csv"),
        ("sftp://u:p@host/t?.csv", "sftp://host/t?.csv"),
        ("az://box/t.csv?sv=1&sig=a/b", "az://box/t.csv"),
        ("abfs://box@account.example/t.csv", "abfs://box@account.example/t.csv"),
        ("s3://bucket/y=202?/m=1/t.csv", "s3://bucket/y=202?/m=1/t.csv"),
    ],
)
def test_a_printable_url_keeps_only_the_place(given, expected):
    assert storage.printable(given) == expected
    assert re.sub(r"~\d+@", "", addresses.concealed(expected)) == expected
