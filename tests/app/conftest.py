import sys
from subprocess import CompletedProcess

import pytest

from coldpost_app import process
from coldpost_app.cli import main


@pytest.fixture
def command(monkeypatch, capsys):
    """Runs `coldpost ARGUMENTS` in this process, each time with a service of its own."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["coldpost", *map(str, arguments)])
        monkeypatch.delenv("PYTEST_VERSION", raising=False)  # or Cyclopts warns that it reads sys.argv
        monkeypatch.setattr(process, "_service", None)
        try:
            code = main()
        finally:
            if process._service:
                process._service.close()
        return CompletedProcess(arguments, code, *capsys.readouterr())

    return run
