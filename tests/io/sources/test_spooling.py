"""Inputs that are unpacked or copied before they are read."""

import io
import zipfile
from pathlib import Path

import pyarrow as pa
import pytest

from skyjoin.errors import InputError
from skyjoin.io.sources import spooling
from skyjoin.io.text import reader

LIMIT_BYTES = 2 << 20
LONG_LINE = b"n,ra,dec\na,1,2\n" + b"x" * (10 * LIMIT_BYTES)


@pytest.fixture(autouse=True)
def low_limit(monkeypatch):
    monkeypatch.setattr(reader, "MAX_LINE_BYTES", LIMIT_BYTES)


@pytest.mark.parametrize(
    ("name", "compression"),
    [("a.csv.gz", "gzip"), ("a.csv.bz2", "bz2"), ("a.csv.zst", "zstd"), ("a.ecsv.gz", "gzip")],
)
def test_a_compressed_file_is_unpacked_no_further_than_a_line_that_is_too_long(cli, name, compression):
    # The damage at its end is met only by a reader that goes on past the limit.
    packed = pa.BufferOutputStream()
    with pa.CompressedOutputStream(packed, compression) as stream:
        stream.write(LONG_LINE)
    cli.file(name, packed.getvalue().to_pybytes() + b"damage" * 10)
    cli("select", name).fails(1, name, "line 3 is longer than the limit")


def test_a_zip_file_is_unpacked_no_further_than_a_line_that_is_too_long(cli):
    with zipfile.ZipFile("a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.csv", LONG_LINE)
    cli("select", "a.zip", "--work-dir", "work").fails(1, "a.zip: a.csv: line 3 is longer than the limit")
    assert not list(Path("work").rglob("a.csv"))


def test_a_pipe_is_read_no_further_than_a_line_that_is_too_long(tmp_path):
    pipe = io.BytesIO(LONG_LINE)
    with pytest.raises(InputError, match="line 3 is longer"):
        spooling.copy_table(pipe, "standard input", None, tmp_path / "spool")
    assert pipe.tell() <= 2 * LIMIT_BYTES


@pytest.mark.parametrize("start", [b"PAR1", b'{"type":', b"<?xml", b"\x1f\x8b"])
def test_the_limit_does_not_apply_to_formats_without_lines(tmp_path, start):
    content = start + b"x" * (3 * LIMIT_BYTES)
    spooling.copy_table(io.BytesIO(content), "standard input", None, tmp_path / "spool")
    assert (tmp_path / "spool").read_bytes() == content


def test_a_zip_file_that_holds_one_name_twice_is_refused(cli):
    with zipfile.ZipFile("a.zip", "w") as archive, pytest.warns(UserWarning, match="Duplicate"):
        archive.writestr("a.csv", "n,ra,dec\na,1,2\n")
        archive.writestr("a.csv", "n,ra,dec\nb,1,2\n")
    cli("select", "a.zip").fails(1, "a.csv twice")


def test_a_members_path_stays_inside_the_work_folder(cli):
    with zipfile.ZipFile("a.zip", "w") as archive:
        archive.writestr("../../../../a.csv", "n,ra,dec\na,1,2\n")
    assert cli("select", "a.zip", "--work-dir", "deep/down/work").column("n") == ["a"]
    assert all(Path("deep/down/work") in path.parents for path in Path().rglob("a.csv"))
