"""The `coldpost` command. Its work is imported only once the arguments are understood."""

import io
import sys

from cyclopts import CycloptsError

from coldpost.errors import ColdpostError, explain, is_lack_of_memory, printable
from coldpost_app.cli.commands import app


def main() -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # as stderr does: a pipe on Windows has no σ
    try:
        return int(app(exit_on_error=False, print_error=False) or 0)
    except CycloptsError as error:
        print(printable(" ".join(str(error).split())), file=sys.stderr)
        return 2
    except Exception as error:
        if not (isinstance(error, ColdpostError) or is_lack_of_memory(error)):
            raise
        print(printable(explain(error)), file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("Interrupted. The same command continues from here.", file=sys.stderr)
        return 130
