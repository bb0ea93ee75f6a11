"""A small database with every kind of table and link, and what a release answers about it.

Run with a release's Python, `database.py NAME` writes `database_NAME/` and `answers_NAME.json` beside itself.
"""

import json
import shlex
import shutil
import sys
import tempfile
from pathlib import Path

# The detections lie on both sides of a border between two cells, at RA 45°, and the last has no position.
FILES = {
    "det.csv": """n,ra,dec,mjd,exp_id,err
0,44.99995,0.0,55001,7,0.3
1,45.00005,0.0,55000,8,0.3
2,45.00100,0.0,55000,8,0.3
3,,,55001,7,0.3
""",
    "more.csv": "n,ra,dec,mjd,exp_id,err\n4,45.0,0.0,55002,7,0.3\n",
    "exp.csv": "exp_id,zpt\n7,25.5\n8,26.5\n",
    "ref.csv": "name,ra,dec,err\na,03:00:00.0,+00:00:00,0.2\nb,03:00:00.3,+00:00:00,0.2\n",
    "fast.csv": "star,ra,dec,pmra,pmdec,ref_epoch\nbarnard,45.001,0.002,0,450,2016\n",
    "plate.csv": "spot,ra,dec,epoch\nthen,45.001,0.0,2000\nnow,45.001,0.002,2000\n",
}
WRITES = [
    "import det det.csv --time mjd --margin 10arcsec",
    "import exp exp.csv --no-position",
    "import ref ref.csv",
    "import fast fast.csv",
    "import plate plate.csv",
    "objects obj det --radius 1arcsec",
    "link det exp --on exp_id",
    "link det ref --err err:arcsec --find all",
    "link obj ref --radius 5arcsec --neighbors 2",
    "link ref plate --radius 10arcsec --find one-to-one",
    "link det plate --radius 10arcsec --find nearest-right",
    "link fast det --radius 1arcsec --pmra1 pmra --pmdec1 pmdec --epoch1 ref_epoch --epoch2 2000",
    # This release applied no motions unless told to, so the link is to the spot where the star is now.
    "link fast plate --radius 1arcsec",
]
APPENDS = ["import det more.csv --append", "import fast fast.csv --append"]
QUESTIONS = [
    *(f"select db:{table} --ordered" for table in ("det", "exp", "ref", "fast", "plate")),
    "query 'obj_id, round(ra, 7), round(dec, 7), n_det FROM obj'",
    "query 'n, obj_id FROM det, obj'",
    "query 'n, zpt FROM det, exp'",
    "query 'n, zpt FROM exp, det'",
    "query 'n, name FROM det, ref'",
    "query 'obj_id, name FROM obj, ref'",
    "query 'name, spot FROM ref, plate'",
    "query 'n, spot FROM det, plate'",
    "query 'star, n FROM fast, det'",
    "query 'star, spot FROM fast, plate'",
    "query 'n FROM det' --bounds 'intervalset((55001, 55002))'",
    "xmatch db:det --radius 1 --columns n_1,n_2",
    "xmatch db:det db:ref --radius 20 --columns n_1,name_2",
]


def run(command_line, arguments, root):
    """`command_line` takes a command's words, and gives what it prints."""
    return command_line([*shlex.split(arguments), "--db", str(root), "-q"])


def answers(command_line, root):
    """The sorted lines of each question's result, before the appends and after them."""
    for name, text in FILES.items():
        Path(name).write_text(text)
    before = {one: sorted(run(command_line, one, root).splitlines()) for one in QUESTIONS}
    for append in APPENDS:
        run(command_line, append, root)
    after = {one: sorted(run(command_line, one, root).splitlines()) for one in QUESTIONS}
    return {"as written": before, "after the appends": after}


if __name__ == "__main__":
    import contextlib
    import subprocess

    def released(words):
        return subprocess.check_output([sys.executable, "-m", "skyjoin", *words], text=True)

    here, release = Path(__file__).parent.absolute(), sys.argv[1]
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        for name, text in FILES.items():
            Path(name).write_text(text)
        for write in WRITES:
            run(released, write, "sky")
        shutil.copytree("sky", here / f"database_{release}", symlinks=True)
        (here / f"answers_{release}.json").write_text(json.dumps(answers(released, "sky"), indent=1) + "\n")
