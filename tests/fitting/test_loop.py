from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import product
from threading import Event

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from coldpost import ColdpostError, Settings
from coldpost.fitting import step
from coldpost.fitting.loop import Training
from coldpost.fitting.posterior import fit
from coldpost.fitting.presets import PRESETS, resolve
from coldpost.settings import METHODS
from tests.support import CPU, final

RECIPES = pytest.mark.parametrize("preset", ["fast", "untrained", "mini"])
EVERY_METHOD = pytest.mark.parametrize("method", METHODS)


def assert_same(one, other):
    for name in ("mean", "std", "epistemic", "aleatoric"):
        np.testing.assert_array_equal(getattr(one, name), getattr(other, name))


@EVERY_METHOD
@pytest.mark.parametrize("preset", PRESETS)
def test_every_method_lowers_the_loss_in_every_preset(small, preset, method):
    """At one fixed draw, so that only the optimiser can have changed it."""
    training = Training(small, resolve(Settings(preset, method)), CPU, Event())
    training.step()

    def loss():
        return training._method.loss(training._recipe.mean_nll).item()

    before = loss()
    for _ in range(6):
        training.step.update()
    assert loss() < before - 1e-3 * abs(before)
    result = training.advance(2)
    assert result.mean.shape == small.image.pixels.shape
    assert np.isfinite(result.total).all()
    assert (result.std > 0).all()


def test_the_presets_that_can_be_chosen_are_those_that_exist():
    assert Settings.specs()["preset"].choices == tuple(PRESETS)


@RECIPES
def test_a_seed_repeats_a_run_while_another_thread_trains(small, preset):
    settings = Settings(preset, iterations=12, seed=3)
    before = torch.get_rng_state(), torch.get_num_threads()
    alone = final(small, settings)
    assert torch.equal(torch.get_rng_state(), before[0])
    assert torch.get_num_threads() == before[1]
    with ThreadPoolExecutor(2) as pool:
        same, other = pool.map(lambda seed: final(small, replace(settings, seed=seed)), [3, 4])
    assert_same(same, alone)
    assert not np.array_equal(other.mean, alone.mean)


@RECIPES
def test_the_reference_never_influences_the_estimate(small, preset):
    settings = Settings(preset, iterations=8)
    with_reference, without = final(small, settings), final(replace(small, reference=None), settings)
    assert_same(with_reference, without)
    assert "PSNR" in with_reference.score_name
    assert "PSNR" not in without.score_name


def test_stop_ends_the_run_and_snapshots_never_change(small):
    stop = Event()
    snapshots = fit(small, Settings(iterations=60), CPU, stop)
    first = next(snapshots)
    copy = first.mean.copy()
    next(snapshots)
    stop.set()
    assert list(snapshots) == []
    np.testing.assert_array_equal(first.mean, copy)
    with pytest.raises(ValueError, match="read-only"):
        first.mean[0, 0] = 0


def test_divergence_and_lack_of_memory_are_plain_errors(small, monkeypatch):
    monkeypatch.setattr(step.Step, "update", lambda self: self.state()["parameter0"].fill_(np.nan))
    with pytest.raises(ColdpostError, match="diverged"):
        final(small, Settings(iterations=2))

    def exhaust(_):
        raise torch.OutOfMemoryError

    monkeypatch.setattr(step.Step, "update", exhaust)
    with pytest.raises(ColdpostError, match="ran out of memory"):
        final(small, Settings(iterations=2))
    for library in torch, np:
        monkeypatch.setattr(step.Step, "update", lambda _, library=library: library.empty(2**58))
        with pytest.raises(ColdpostError, match=r"^The computer ran out of memory"):
            final(small, Settings(iterations=2))


class Recorder(TorchDispatchMode):
    """Notes each operation, its scalar arguments, and the buffers that it reads but did not make."""

    def __init__(self):
        super().__init__()
        self.calls, self._made = [], []

    def __torch_dispatch__(self, operation, types, arguments=(), options=None):
        made = {tensor.untyped_storage().data_ptr() for tensor in self._made}
        leaves = torch.utils._pytree.tree_leaves((arguments, options))
        buffers = [
            leaf.data_ptr()
            for leaf in leaves
            if torch.is_tensor(leaf) and leaf.untyped_storage().data_ptr() not in made
        ]
        self.calls.append((operation, buffers, [leaf for leaf in leaves if isinstance(leaf, int | float)]))
        output = operation(*arguments, **options or {})
        inputs = {leaf.untyped_storage().data_ptr() for leaf in leaves if torch.is_tensor(leaf)}
        outputs = filter(torch.is_tensor, torch.utils._pytree.tree_leaves(output))
        self._made += [tensor for tensor in outputs if tensor.untyped_storage().data_ptr() not in inputs]
        return output


@pytest.mark.parametrize(
    ("problem", "preset", "method"),
    [
        *product(["small"], ["fast", "untrained", "mini"], METHODS),
        *product(["small_scan"], ["fast", "untrained"], ["mfvi"]),
    ],
)
def test_a_step_meets_the_conditions_for_graph_capture(request, problem, preset, method):
    training = Training(request.getfixturevalue(problem), resolve(Settings(preset, method)), CPU, Event())
    recordings = []
    for _ in range(2):
        training.step()
        with Recorder() as recorder:
            training.step.update()
        recordings.append(recorder.calls)
    assert recordings[0] == recordings[1]
    assert len(recordings[0]) > 100
    unsafe = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape, torch.Tag.nondeterministic_seeded}
    assert [operation for operation, *_ in recordings[0] if unsafe & set(operation.tags)] == []
