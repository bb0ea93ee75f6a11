"""Fuzz one scanner: `python -m tests.fuzz SCANNER CORPUS [libFuzzer's flags]`. `make fuzz` sets this up."""

import sys
from pathlib import Path

import atheris

from tests.fuzz import scanners, wkb

SEEDS = {
    "fields": [b"\x03a\tb\n1\t2", b'\x04x,"y"\r\n#,3\n , \n', b"\x88" + b"12.5;3;abc\n" * 30],
    "quotes": [
        b'\x04"a, b","say ""hi"""\r\n"two\r\nlines",\r\n"","LINESTRING (0 0, 1 1, 2 2)"\r',
        b'\x03"a"\t5"\n"b\tc\nd"\te\nf\t"g',
    ],
    "numbers": [b"1.5\n-2e-3\n+7\n9007199254740993\n007\n", b"123.45678901\n-0.30000000000000004\n1e308\n.5"],
    "wkt": [
        b"POINT (1.5 -2)\nLINESTRING (0 0, 1 1,2 0.25)\nMULTILINESTRING((0 0,1 1),(2 2,3 3))",
        b"POLYGON ((0 0, 9 0, 9 9, 0 0), (5 1, 6 1, 6 2, 5 1))\nMULTIPOLYGON(((0 0,4e1 0,4 4,0 0)))\n" * 3,
    ],
    "wkb": wkb.SEEDS,
    "validity": wkb.SEEDS,
}

name, corpus = sys.argv[1], Path(sys.argv[2])
corpus.mkdir(parents=True, exist_ok=True)
for number, seed in enumerate(SEEDS[name]):
    (corpus / f"seed-{number}").write_bytes(seed)
atheris.Setup([sys.argv[0], *sys.argv[2:]], lambda data: scanners.CHECKS[name](data) and None)
atheris.Fuzz()
