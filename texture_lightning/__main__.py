"""`python -m texture_lightning`."""

import sys

from texture_lightning.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
