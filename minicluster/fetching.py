"""`python3 -m minicluster.fetching FOLDER` installs the servers in FOLDER/software, ahead of any cluster.

It needs no Python package, so it can run while those are being installed.
"""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from minicluster import installing
from minicluster.layout import Layout


def main(folder: str) -> None:
    # The servers run as other users.
    os.umask(0o022)
    layout = Layout(Path(folder).resolve())
    layout.software.mkdir(exist_ok=True)
    with ThreadPoolExecutor() as pool:
        parts = (installing.install_hadoop, installing.install_conda_packages)
        for started in [pool.submit(install, layout) for install in parts]:
            started.result()


if __name__ == "__main__":
    main(*sys.argv[1:])
