"""The sliders, and the search's picture, with real fits."""

from threading import Semaphore
from unittest.mock import patch

import numpy as np
import pytest

import coldpost
from coldpost.errors import StoppedError
from coldpost.fitting.posterior import Posterior
from coldpost.fitting.stages import continued
from coldpost.images.series.series import SeriesFile
from coldpost.jobs.service import Service
from coldpost.jobs.store import Store
from coldpost.jobs.work import Denoising
from coldpost.networks.pyramid import Pyramid
from coldpost.operators import Downsample
from coldpost_app.plots.curves import changes_in
from coldpost_app.plots.maps import map_scale
from coldpost_app.state import actions
from coldpost_app.state.session import Session
from coldpost_app.views.denoise import DenoiseView
from coldpost_app.views.tune import TuneView
from tests.page.user import User, npy, scene
from tests.support import rms, wait_until


@pytest.fixture
def user(data_dir):
    user = User(Service(Store(data_dir), "cpu"))
    user.enter(preset="untrained", iterations=10)
    yield user
    user.session.service.close()


def settle(user):
    wait_until(lambda: user.session.advance() or not user.session.is_changing)
    return user.result and user.result.outcome


def curves(user):
    history = user.session.history
    return history.curves(history.result(user.session.setup).card)


def test_quick_moves_count_as_one_and_the_curve_goes_on_after_a_reload_too(user):
    user.run()
    for name, text in ("temperature", "1e-4"), ("prior_scale", "1"), ("temperature", "1e-5"):
        user.do(Session.slide, name, text, wait=False)
    assert settle(user).progress.step == 11
    assert len(coldpost.list_runs()) == 2
    user = user.reopened(user.result)
    user.do(Session.slide, "prior_scale", "2")
    result = settle(user)
    (curve,) = curves(user)
    assert changes_in(curve.settings) == [(10, "T=1e-05 σ=1"), (11, "σ=2")]
    np.testing.assert_array_equal(result.mean, coldpost.denoise(scene(0), **vars(result.settings)).mean)

    assert user.run().outcome.settings.earlier == ()
    assert [curve.number for curve in curves(user)] == [1, 2]


def test_a_move_during_a_run_takes_over_and_stop_stops_it(user):
    user.enter(iterations=280)
    user.do(Session.start, "denoise")
    wait_until(lambda: user.result)
    user.do(Session.slide, "temperature", "1e-5")
    wait_until(lambda: user.result.outcome.settings.temperature == 1e-5)
    user.do(Session.slide, "temperature", "1e-7", wait=False)
    user.do(Session.stop)
    result = settle(user)
    assert 0 < result.settings.first_step < result.progress.step < result.progress.iterations == 280
    assert [record.state for record in coldpost.list_runs()] == ["stopped"] * 2


def test_a_move_that_is_stopped_at_once_keeps_the_picture_after_a_reload(user):
    first = user.run()
    origin = Posterior.of(first.outcome)
    work = Denoising(first.work.problem, continued(first.outcome, {"temperature": 1e-5}), origin)
    with patch("coldpost.fitting.runner.fit", side_effect=StoppedError):
        for _ in range(2):
            user.do(Session.launch, work)
            settle(user)
    assert len(coldpost.list_runs()) == 2  # the move before the last left nothing to keep
    assert user.reopened(user.session.history.jobs[-1].run).result.record.id == first.record.id


def test_denoise_straight_after_a_move_starts_afresh(user):
    user.run()
    user.do(Session.slide, "temperature", "1e-5")
    user.do(Session.start, "denoise")
    result = settle(user)
    assert (result.settings.earlier, result.settings.temperature, result.progress.step) == ((), 1e-5, 10)


@pytest.mark.parametrize(
    "change",
    [
        lambda user: user.upload(npy(scene(1))),
        lambda user: user.enter(seed=1),
        lambda user: user.enter(noise_level=3),
        lambda user: user.enter(region="0, 0, 32, 32"),
        lambda user: user.enter(iterations="many"),
        lambda user: user.do(actions.upload_repeat, [SeriesFile("repeat.npy", data=npy(scene(2, deviation=30)))]),
    ],
)
def test_nothing_goes_on_once_anything_else_has_changed(user, change):
    user.enter(noise_from="repeat")
    user.do(actions.upload_repeat, [SeriesFile("repeat.npy", data=npy(scene(1)))])
    user.run()
    change(user)
    user.do(Session.slide, "temperature", "1e-5")
    settle(user)
    assert len(coldpost.list_runs()) == 1


@pytest.mark.parametrize("seed", [0, 1])
def test_apply_shows_the_searchs_picture_unless_the_sidebar_would_give_another(user, seed):
    user.enter(steps=0)
    study = user.run("tune").outcome
    user.enter(seed=seed)
    user.press(TuneView, "Apply the best")
    if seed:
        assert settle(user) is None
        assert "press Denoise" in user.message
    else:
        assert settle(user) is study.result
        assert user.session.view == "denoise"
        np.testing.assert_array_equal(coldpost.open_run(user.result.record.id).outcome.mean, study.result.mean)


def test_the_page_and_python_restore_with_the_same_defaults(user):
    user.enter(task="enlarge")
    restored = coldpost.restore(scene(0), Downsample(2), preset="untrained", iterations=1).settings
    assert user.session.setup.settings.temperature == restored.temperature == 1e-6
    user.enter(task="denoise")
    assert user.session.setup.settings.temperature == 3e-7
    user.enter(temperature="2e-7", task="enlarge")
    assert user.session.setup.settings.temperature == 2e-7


def test_the_maps_colours_hold_under_a_slider_and_through_a_reload(user):
    def top(user):
        return user.settled(DenoiseView)._map.colours.high

    user.run()
    before = top(user)
    user.do(Session.slide, "temperature", "1e-4")
    result = settle(user)
    assert map_scale([result.std])[2] != pytest.approx(before, rel=0.01)
    assert top(user) == top(user.reopened(user.result)) == pytest.approx(before)


def test_a_large_image_shows_its_first_pass_tile_by_tile(user, monkeypatch):
    shape, passes, forward = (48, 600), Semaphore(1), Pyramid.forward

    def rationed(*arguments):
        assert passes.acquire(timeout=60)
        return forward(*arguments)

    def picture():
        return next(iter(user.view(DenoiseView)._output.source.data["image"]), None)

    user.upload(npy(scene(1, shape=shape)))
    user.enter(preset="fast", iterations=1)
    monkeypatch.setattr(Pyramid, "forward", rationed)
    user.do(Session.start, "denoise")
    wait_until(lambda: picture() is not None)
    tiles, result = picture(), user.result
    passes.release(100)
    has_come = np.isfinite(tiles)
    assert result is None
    assert 0.4 < has_come.mean() < 0.6
    assert rms((tiles - scene(1, 0, shape))[has_come]) < 8 / 2
    mean = settle(user).mean
    user.settled(DenoiseView)
    assert np.array_equal(picture(), mean)
