#!/usr/bin/env python3
"""The `skyjoin` command as a file for spark-submit, which takes only a name that ends in .py."""

from skyjoin.cli.main import main

if __name__ == "__main__":
    main()
