"""An operator that coldpost has never heard of, defined here and nowhere else."""

import json
import re
from contextlib import closing
from dataclasses import dataclass

import numpy as np
import torch

import coldpost
from coldpost.fitting.problem import Problem
from coldpost.images.image import as_image
from coldpost.jobs.service import Service
from coldpost.jobs.store import Store
from coldpost.jobs.work import Denoising
from coldpost.operators import Operator
from coldpost_app.reports import files_of
from tests.support import ROOT, ct_slice, rms, with_noise


@dataclass(frozen=True, eq=False)
class Shading(Operator):
    """Each pixel under its own gain, and the rows read out in steps of `stride`."""

    gains: np.ndarray
    stride: int

    def image_shape(self, data):
        return self.gains.shape

    def on(self, shape, device):
        gains = torch.tensor(self.gains, dtype=torch.float32, device=device)
        return lambda image: (gains * image)[:: self.stride]


CLEAN = ct_slice(64)
SHADING = Shading(np.tile(np.linspace(0.5, 2, 64), (64, 1)), 2)
DATA = with_noise((SHADING.gains * CLEAN)[::2], 0.01)


def test_it_restores_simulates_and_exports(tmp_path):
    result = coldpost.restore(DATA, SHADING, iterations=1)
    assert rms(result.mean - CLEAN) < 0.2 * rms(result.classical - CLEAN)
    assert result.std[1::2].mean() > 1.5 * result.std[::2].mean()
    assert Problem.simulated(as_image(CLEAN), 0.01, operator=SHADING).image.pixels.shape == DATA.shape
    described = json.loads(coldpost.save_result(result, DATA, tmp_path)[-1].read_text())["operator"]
    assert (described["kind"], described["stride"]) == ("Shading", 2)


def test_it_is_tuned_on_held_out_data():
    study = coldpost.tune(DATA, operator=SHADING, preset="untrained", iterations=2, steps=0)
    assert len({trial.score for trial in study.finished}) == 4
    assert study.result.mean.shape == CLEAN.shape


def test_its_run_is_stored_reopens_and_goes_on():
    problem = Problem.of(as_image(DATA), operator=SHADING)
    with closing(Service(Store(), "cpu")) as service:
        job = service.run_command(Denoising(problem, coldpost.Settings(iterations=2)))
        job.done.wait()
    run = coldpost.open_run(job.run.record.id)
    operator = run.work.problem.operator
    assert (type(operator), operator.stride, run.record.task) == (Shading, 2, "Restoration")
    np.testing.assert_array_equal(operator.gains, SHADING.gains)
    np.testing.assert_array_equal(run.outcome.mean, job.run.outcome.mean)
    assert all(make() for make in files_of(run).values())
    assert coldpost.restore(DATA, operator, start=run.outcome, temperature=1e-6).progress.step == 3


def test_nothing_outside_the_package_asks_which_operator_it_has():
    asking = re.compile(rf"operator is (not )?None|(isinstance\(.*|case )({'|'.join(Operator.kinds)})\b")
    sources = [*(ROOT / "coldpost").rglob("*.py"), *(ROOT / "app").rglob("*.py")]
    assert [path.name for path in sources if "operators" not in path.parts and asking.search(path.read_text())] == []
