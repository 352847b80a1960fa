import json
import subprocess
import sys

import pytest

from tests.images.false_headers import CASES
from tests.support import ROOT

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the cap on memory is Linux's")


@pytest.fixture(scope="module")
def outcomes():
    command = [sys.executable, "-m", "tests.images.false_headers"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    return {name: outcome for name, *outcome in map(json.loads, done.stdout.splitlines())}


@pytest.mark.parametrize("name", CASES)
def test_a_false_header_is_refused_or_ignored_quickly_and_in_little_memory(outcomes, name):
    (message, seconds), cause = outcomes[name], CASES[name][2]
    assert message is None if cause is None else cause in message
    assert seconds < 3
