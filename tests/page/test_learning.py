"""Learning a prior on the page, keeping it, and working under it. The fits are real."""

import io
from contextlib import closing
from dataclasses import replace
from threading import Event

import numpy as np
import pytest

import coldpost
from coldpost.errors import SettingsError
from coldpost.evaluation.lesion import Lesion
from coldpost.fitting.learnt_prior import decode_prior
from coldpost.images.series.sample import Sample
from coldpost.images.series.series import SeriesFile
from coldpost.jobs.learning_work import Learning
from coldpost.jobs.saved_priors import key_of
from coldpost.jobs.service import Service
from coldpost.jobs.store import Store
from coldpost.learning import collection as reading
from coldpost.learning.learner import Learner
from coldpost.settings import Settings
from coldpost_app.state import actions, priors
from coldpost_app.state.measuring import LesionTest
from coldpost_app.state.session import Session
from coldpost_app.state.setup import Setup
from coldpost_app.views.denoise import DenoiseView
from coldpost_app.views.learn import LearnView
from coldpost_app.views.measure import MeasureView
from coldpost_app.views.run_controls import RunControls
from tests.learning.conftest import collection, quick_prior
from tests.page.user import User, npy, scene, stack
from tests.support import wait_until

SMALL = [image[:64, :64].astype(np.float32) for image in collection(4)]
UNSEEN = collection(3, first=0)


@pytest.fixture
def service():
    with closing(Service(Store(None), "cpu")) as service:
        yield service


@pytest.fixture
def held_up(monkeypatch):
    """Until it is set, learning waits before its first round, or for a stop."""
    gate, advance = Event(), Learner.advance

    def held(learner):
        wait_until(lambda: gate.is_set() or learner._stop.is_set())
        return advance(learner)

    monkeypatch.setattr(Learner, "advance", held)
    return gate


def upload_all(user, images):
    user.do(actions.upload, [SeriesFile(f"{'abcdef'[index]}.npy", data=npy(each)) for index, each in enumerate(images)])


def learn(user, label="Learn from 4 images"):
    user.view(LearnView)
    user.press(LearnView, "Most iterations", "1")
    user.press(LearnView, label)
    return user.session.history.jobs[-1] if user.session.history.jobs else None


def give(user, prior, name="lattice.npz"):
    user.do(priors.upload, [SeriesFile(name, data=prior.encoded())])
    return key_of(prior)


def names(user):
    return [label.name for label in user.session.priors.labels().values()]


def test_files_of_several_sizes_give_pythons_prior_to_their_owner_alone(user, service):
    images = [*SMALL[:3], collection(1, 7)[0][:80, :72]]
    assert "Learnt prior" not in user.reads(RunControls)
    upload_all(user, images)
    (job := learn(user)).done.wait()
    expected = coldpost.learn(images, iterations=1)
    assert job.run.outcome.progress.scores == expected.progress.scores
    assert f"{expected} It is among your priors as “Prior of 20" in user.reads(LearnView)

    user.press(LearnView, "Name", "../<b>knee</b>")
    again = user.reopened(job.run)
    assert (again.session.view, again.message, names(again)) == ("learn", "", ["../<b>knee</b>"])
    assert "Learn from 4 images" in again.reads(LearnView)
    again.press(LearnView, "↓ Prior")
    ((name, content),) = again.session.deliveries
    assert (name, decode_prior(io.BytesIO(content), name).learnt_from) == ("_b_knee_b_.npz", expected.learnt_from)
    assert len(list(service.store.root.glob("priors/*/*"))) == 1

    other = User(service, "another")
    assert "Learnt prior" not in other.reads(RunControls)
    for act in priors.use, priors.download:
        other.do(act, key_of(expected))
        assert "no such prior" in other.message


def test_learning_that_a_restart_interrupts_ends_among_the_priors_with_no_page_open(user, service, held_up):
    user.upload(stack(SMALL), "stack.tif")
    job = learn(user)
    wait_until(lambda: job.run.outcome)
    assert "Learning from 4 images of 64 × 64" in User(service).reads(LearnView)
    service.close()
    assert names(user) == []
    held_up.set()
    with closing(Service(Store(None), "cpu")) as restarted:
        restarted.resume_interrupted()
        restarted.job(job.run.record.id).done.wait()
        assert len(names(User(restarted))) == 1


def test_stopped_learning_can_be_kept_or_continued(user, held_up):
    user.upload(stack(SMALL), "stack.tif")
    job = learn(user)
    wait_until(lambda: job.run.outcome)
    user.press(LearnView, "Stop learning")
    job.done.wait()
    assert ("has not finished" in user.reads(LearnView), names(user)) == (True, [])
    user.press(LearnView, "Keep it")
    assert len(names(user)) == 1
    held_up.set()
    user.press(LearnView, "Continue")
    job.done.wait()
    assert job.run.record.state == "finished"


def test_the_reading_of_the_images_shows_leaves_the_sidebar_free_and_can_be_stopped(user, monkeypatch):
    gate, read, seen = Event(), reading.read, []
    monkeypatch.setattr(reading, "read", lambda *given: seen.append(gate.wait()) or read(*given))
    user.upload(stack(SMALL), "stack.tif")
    session = user.session
    for _ in range(2):
        user.do(Session.learn, wait=False)
    user.do(Session.enter, "seed", "5", wait=False)
    wait_until(lambda: session.advance() or session.setup.settings.seed == 5)
    assert session.busy_with == "Reading the images"
    user.do(Session.stop, wait=False)
    gate.set()
    user.wait()
    assert (len(seen) <= 1, user.message, coldpost.list_runs()) == (True, "", [])


@pytest.mark.parametrize(
    ("images", "mode", "said"),
    [
        (SMALL[:1], "simulated", "too few images to learn from: 1"),
        ([*SMALL[:2], 30 * SMALL[2], 30 * SMALL[3]], "own", "protocol"),
        (SMALL, "simulated", "“Its own” noise"),
    ],
)
def test_what_cannot_be_learnt_from_is_refused(user, images, mode, said):
    upload_all(user, images)
    user.enter(mode=mode)
    assert learn(user, "Learn from 4 images" if len(images) > 1 else "Learn from the images") is None
    assert said in user.message


def test_a_commands_learning_opens_and_can_be_kept(user, service):
    work = Learning(reading.Collection.of(Sample.of(SMALL)), Settings(iterations=1))
    (job := service.run_command(work)).done.wait()
    user.do(Session.open, job.run.record.id)
    assert (user.session.view, user.message, user.session.text("iterations"), names(user)) == ("learn", "", "6", [])
    user.press(LearnView, "Keep it")
    assert len(names(user)) == 1


def test_uploads_replace_nothing_and_a_bad_one_says_why(user, monkeypatch):
    first = quick_prior()
    second, third = (replace(first, mean=first.mean * factor) for factor in (2, 3))
    give(user, first)
    give(user, first, "copy.npz")
    assert user.message == "It is among your priors as “lattice”."
    key = give(user, second, "C:\\priors\\lattice.npz")
    monkeypatch.setattr("coldpost.jobs.saved_priors.MOST_PRIORS", 2)
    for data, said in (npy(scene(0)), "is no prior"), (first.encoded()[:9999], "damaged"), (third.encoded(), "delete"):
        user.do(priors.upload, [SeriesFile("bad.npz", data=data)])
        assert said in user.message
    for name, said in ("lattice", "already named"), (" ", "1 to 80"):
        user.do(priors.rename, key, name)
        assert said in user.message
    assert names(user) == ["lattice", "lattice (2)"]


def test_the_sliders_and_the_search_work_under_it_and_its_run_outlasts_it(user):
    prior = quick_prior()
    user.do(priors.use, give(user, prior))
    user.upload(npy(UNSEEN[0]))
    user.enter(iterations=1, steps=1)
    first = user.run()
    assert "Denoised under the learnt prior “lattice”." in user.reads(DenoiseView)
    user.session.priors.rename(key_of(prior), "struts")
    assert "Denoised under the learnt prior “struts”." in user.reads(DenoiseView)
    user.do(Session.slide, "temperature", "1e-7")
    (slid := user.session.history.jobs[-1]).done.wait()
    assert (bool(slid.run.work.origin), slid.run.outcome.prior) == (True, first.outcome.prior)
    assert user.session.setup.work("tune").problems[0].prior.digest == prior.digest

    user.enter(prior="untrained")
    assert (user.session.setup.problem.prior, "Learnt prior → none" in user.message) == (None, True)
    user.enter(prior="pre-trained")
    assert user.session.setup.problem.prior.digest == prior.digest

    user.press(LearnView, "Delete")
    user.do(Session.answer, True)
    assert (names(user), user.session.setup.problem.prior) == ([], None)
    assert "which had Learnt prior: “lattice”" in user.reads(DenoiseView)
    again = user.reopened(first)
    assert again.message == ""
    np.testing.assert_array_equal(again.run().outcome.mean, first.outcome.mean)

    again.do(priors.use, give(again, replace(prior, mean=prior.mean * np.float16(1.001))))
    assert "which had Learnt prior: another" in again.reads(DenoiseView)
    again.do(Session.slide, "temperature", "1e-6")
    assert not again.result.work.settings.earlier


def test_an_image_of_another_protocol_is_not_said_to_be_under_it(user):
    user.do(priors.use, give(user, quick_prior()))
    user.enter(iterations=1)
    assert "another protocol" in user.reads(RunControls)
    user.run()
    assert "The general prior was used instead" in (said := user.reads(DenoiseView))
    assert "under the learnt prior" not in said


def test_a_series_and_its_lesion_test_run_under_it(user):
    prior, images = quick_prior(), np.array(UNSEEN, np.float32)[:, :96, :96]
    user.upload(stack(images), "stack.tif")
    user.do(priors.use, give(user, prior))
    user.enter(iterations=1, frame=1)
    result, expected = user.run("series").outcome[1], coldpost.denoise_series(images, prior=prior, iterations=1)[1]
    np.testing.assert_array_equal(result.mean, expected.mean)
    assert "under the learnt prior “lattice”" in user.reads(DenoiseView)

    assert Setup.of_work(user.session.history.jobs[-1].run.work).work("denoise").problem.prior.digest == prior.digest

    faint = LesionTest(user.session.service, "", user.view(MeasureView)._subject, Lesion(48, 48, 6, 1e-4))
    survival = faint.future.result()
    np.testing.assert_allclose(survival.after, result.mean[survival.box.slices], atol=0.01)  # the general prior: 0.046
    with pytest.raises(SettingsError, match="needs the learnt prior"):
        coldpost.measure(images[1], expected, lesion=(48, 48, 6, 0.1))
