"""The `coldpost` command. Its work is imported only once the arguments are understood."""

import sys

from cyclopts import CycloptsError

from coldpost.errors import ColdpostError
from coldpost_app.cli.commands import app


def main() -> int:
    try:
        return int(app(exit_on_error=False, print_error=False) or 0)
    except CycloptsError as error:
        print(" ".join(str(error).split()), file=sys.stderr)
        return 2
    except ColdpostError as error:
        print(error, file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("Interrupted. The same command continues from here.", file=sys.stderr)
        return 130
