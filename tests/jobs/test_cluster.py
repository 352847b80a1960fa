"""A real Dask scheduler and two worker processes, on loopback."""

import contextlib
import subprocess
import sys

import distributed
import numpy as np
import pytest

import coldpost
from coldpost import Settings
from coldpost.errors import DeviceError, StoppedError
from coldpost.fitting.presets import PRESETS
from coldpost.fitting.runner import Fit
from coldpost.jobs.cluster import Cluster
from coldpost.networks.priors import PriorId
from tests.support import COLDPOST, Server, final, free_port, wait_until

DASK = [sys.executable, "-m", "dask"]
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dask")
    with contextlib.ExitStack() as stack:
        scheduler = stack.enter_context(
            Server([*DASK, "scheduler", "--port", 0, *LOOPBACK], folder / "log", r"Scheduler at: +(\S+)")
        )
        command = [*DASK, "worker", scheduler.url, "--nthreads", 1, "--no-nanny", *LOOPBACK]
        workers = [stack.enter_context(Server(command, folder / name, r"Registered to: +(\S+)")) for name in "ab"]
        yield stack.enter_context(distributed.Client(scheduler.url, set_as_default=False)), workers


def executing(client):
    return sum(client.run(lambda dask_worker: len(dask_worker.active_threads)).values())


def test_a_series_on_the_workers_equals_one_that_is_denoised_here(cluster):
    stack = np.random.default_rng(0).normal(size=(3, 32, 32))
    there, here = (coldpost.denoise_series(stack, iterations=1, client=client) for client in (cluster[0], None))
    np.testing.assert_array_equal(there.mean, here.mean)


def test_a_warning_comes_back_from_a_worker_with_its_code(cluster):
    stack = np.random.default_rng(0).normal(size=(2, 32, 32))
    result = coldpost.denoise_series(stack, iterations=1, noise_level=5, client=cluster[0])
    assert "level-disagrees" in [each.code for each in result[0].warnings]


def test_stop_frees_the_worker(cluster, small):
    client, reports = cluster[0], []
    runner = Cluster(client).runner()
    future = runner.submit(Fit(small, Settings("mini", iterations=100_000), reports.append))
    wait_until(lambda: len(reports) > 1)
    runner.stop.set()
    assert isinstance(future.exception(60), StoppedError)
    wait_until(lambda: executing(client) == 0, 30)


def test_a_batch_file_comes_back_as_it_would_locally(cluster, small, tmp_path):
    np.save(tmp_path / "scan.npy", small.image.pixels)
    arguments = [
        tmp_path / "scan.npy",
        "-o",
        tmp_path,
        "--iterations",
        "3",
        "--scheduler",
        cluster[0].scheduler.address,
    ]
    subprocess.run([COLDPOST, "denoise", *arguments], check=True)
    np.testing.assert_array_equal(
        np.load(tmp_path / "scan.denoised.npy"), coldpost.denoise(small.image.pixels, iterations=3).mean
    )


def test_a_worker_with_other_weights_is_noticed(cluster, small, monkeypatch):
    monkeypatch.setitem(vars(PRESETS["mini"].prior), "id", PriorId("sharp-decoders", "later"))
    with pytest.raises(DeviceError, match="another prior"):
        Cluster(cluster[0]).runner().submit(Fit(small, Settings("mini", iterations=1))).result(120)


def test_fits_and_their_curves_come_back_after_the_scheduler_restarts(small):
    port = free_port()

    def start():
        return distributed.LocalCluster(
            n_workers=1, threads_per_worker=1, processes=False, protocol="tcp://", host="127.0.0.1",
            scheduler_port=port, dashboard_address=None, worker_dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        )  # fmt: skip

    def sends_curves():
        reports, runner = [], pool.runner()
        future = runner.submit(Fit(small, Settings("mini", iterations=100_000), reports.append))
        wait_until(lambda: reports or future.done())
        runner.stop.set()
        assert isinstance(future.exception(60), StoppedError)
        wait_until(lambda: executing(pool.connected()) == 0)
        return reports[0].step > 0

    with start():
        pool = Cluster(f"tcp://127.0.0.1:{port}")
        assert sends_curves()
        first = pool.connected()
        first.run_on_scheduler(lambda dask_scheduler: dask_scheduler._broker._topics.clear())
        assert sends_curves()  # as after a restart so quick that the client reconnects by itself
    wait_until(lambda: first.status != "running")
    with start(), contextlib.closing(pool):
        assert sends_curves()


def test_a_search_survives_a_worker_that_is_killed_mid_trial(cluster, small):
    client, workers = cluster
    victim = workers[0].process

    def kill_once_both_train(study):
        if victim.poll() is None and sum(trial.progress is not None for trial in study.pending) >= 2:
            victim.kill()

    study = coldpost.tune(
        small.image,
        reference=small.reference,
        preset="mini",
        steps=0,
        iterations=60,
        client=client,
        progress=kill_once_both_train,
    )
    assert victim.poll() == -9
    assert study.finished == list(study.trials)
    assert study.best.score == final(small, Settings("mini", iterations=60, **study.best.values)).score
