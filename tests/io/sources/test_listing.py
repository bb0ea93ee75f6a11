"""Which files of a folder or a glob are read, locally and on S3."""

import pytest

from tests.support.bucket import Bucket

PARTS = [
    "a.csv",
    "licensed_bars.csv",
    "license_plates.txt",
    "readme_sources.csv",
    "_night=1/b.csv",
    "x/y/c.csv",
]
HIDDEN = ["_metadata", "_SUCCESS", ".a.csv.crc", "_temporary/0/d.csv", "x/_logs/e.csv"]
ABOUT = ["README", "ReadMe.txt", "LICENSE", "LICENSE-MIT", "md5sums.txt"]


@pytest.fixture(params=["local", "s3"])
def read(request, cli, tmp_path):
    """Write each name as a table of one row, and give the names that a folder or a glob reads."""
    bucket = Bucket(request.getfixturevalue("s3")) if request.param == "s3" else None

    def read(names, pattern):
        for name in names:
            content = f"name,ra,dec\n{name},1,1\n".encode()
            (path := tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
            bucket.write(f"in/{name}", content) if bucket else path.write_bytes(content)
        return cli("group", bucket.uri(pattern) if bucket else pattern, "--radius", 1)

    return read


@pytest.mark.parametrize(
    ("names", "pattern", "expected"),
    [
        (PARTS + HIDDEN + ABOUT, "in", PARTS),
        (PARTS + HIDDEN, "in/*", PARTS),
        (PARTS + HIDDEN, "in/**", PARTS),
        (PARTS + HIDDEN, "in/**/?.csv", ["a.csv", "_night=1/b.csv", "x/y/c.csv"]),
        (PARTS + HIDDEN, "in/_temp*/*/*.csv", ["_temporary/0/d.csv"]),
    ],
)
@pytest.mark.many_cases
def test_each_part_is_read_once_and_nothing_else(read, names, pattern, expected):
    assert sorted(read(names, pattern).column("name")) == sorted(expected)


@pytest.mark.parametrize("pattern", ["in", "in/*"])
def test_a_copy_in_progress_is_an_error(read, pattern):
    read(["a.csv", "b.csv._COPYING_"], pattern).fails(1, "b.csv._COPYING_", "still copying")
