"""`python -m ibex` is the `ibex` command."""

import sys

from ibex.cli import main

if __name__ == "__main__":
    sys.exit(main())
