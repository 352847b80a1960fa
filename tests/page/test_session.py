import shutil
from dataclasses import replace

import numpy as np
import pydicom
import pytest

from coldpost.evaluation.comparison import example
from coldpost.fitting.presets import resolve
from coldpost.fitting.problem import Problem
from coldpost.images.files import read_sample
from coldpost.images.image import as_image
from coldpost.images.series.series import SeriesFile
from coldpost.jobs.work import Denoising
from coldpost.noise.hints import Hints
from coldpost.settings import Settings
from coldpost_app import Dashboard, process
from coldpost_app.state import actions
from coldpost_app.state.fields import FIELDS
from coldpost_app.state.history import curve_labels, outdated
from coldpost_app.state.run_list import PAGE, list_runs
from coldpost_app.state.session import Session
from coldpost_app.state.setup import Setup
from tests.page.user import LONG, npy, scene, stack
from tests.support import dicom_bytes, dicom_path, wait_until


@pytest.mark.parametrize(
    ("name", "text", "complaint"),
    [
        ("noise_level", "1,5", "Noise level must be a number"),
        ("prior_scale", "nan", "Prior scale σ must be a number from 1e-5 to 100, not “nan”"),
        ("iterations", "1e7", "Iterations must be a whole number from 1 to 200000"),
        ("seed", "", "Seed must be a whole number from 0 to 2147483647, not empty"),
        ("region", "0, 0, 99, 99", "does not lie inside"),
    ],
)
def test_refused_text_stays_and_nothing_starts_until_it_is_corrected(user, service, name, text, complaint):
    user.enter(**{name: text})
    user.do(Session.start, "denoise")
    assert complaint in user.message
    assert (user.session.text(name), service.store.scan("")[0]) == (text, [])
    user.do(Session.drop_refused)
    assert user.run().record.state == "finished"


def test_a_failed_upload_does_not_let_the_click_after_it_run_the_old_image(user):
    user.do(actions.upload, [SeriesFile("notes.txt", data=b"words")], wait=False)
    user.do(Session.start, "denoise")
    assert "notes.txt is not" in user.message
    assert user.session.history.jobs == []


def test_a_question_lapses_when_the_setup_changes(user):
    user.enter(iterations=LONG)
    user.do(Session.start, "denoise")
    assert "60 min" in user.session.question.text
    user.enter(seed=4)
    assert "withdrawn" in user.message
    user.do(Session.answer, True)
    assert user.session.history.jobs == []
    user.do(Session.start, "denoise")
    user.do(Session.answer, True)
    assert user.session.history.jobs[0].run.work.settings.seed == 4


def test_tuned_values_come_back_and_every_side_effect_is_named(user):
    user.enter(temperature="3e-7", iterations=7, seed=2, method="sgld")
    assert (user.session.text("iterations"), user.session.text("seed")) == ("7", "2")
    user.enter(method="mfvi", preset="mini")
    assert f"Iterations → {resolve(Settings('mini')).iterations}" in user.message
    assert "Temperature T → " in user.message
    user.enter(preset="fast")
    assert (user.session.text("temperature"), user.session.text("iterations")) == ("3e-7", "7")


@pytest.mark.parametrize(("chosen", "preset"), [(False, "fast"), (True, "untrained")])
def test_an_upload_moves_only_an_untouched_choice_of_prior(user, chosen, preset):
    user.session.setup = user.session.setup.with_prior("untrained")
    if chosen:
        user.enter(prior="untrained")
    user.upload(npy(scene(1)))
    assert ("Prior → Pre-trained (best quality)" in user.message) != chosen
    assert user.run().work.settings.preset == preset


def test_a_deep_image_prior_takes_a_region_of_a_large_image_and_restores_as_untrained(user):
    user.enter(prior="deep image prior")
    user.upload(npy(np.random.default_rng(0).normal(size=(530, 530))))
    assert (user.session.setup.settings.preset, user.session.setup.region[2:]) == ("mini", (256, 256))
    assert "Region → " in user.message
    user.enter(task="enlarge")
    assert (user.session.setup.settings.preset, user.session.setup.region) == ("untrained", None)
    assert "deep image prior" not in FIELDS["prior"].options(user.session.setup)


def test_a_point_of_a_search_changes_its_two_values_alone(user):
    user.enter(preset="best", iterations=7, seed=2)
    before, point = user.session.setup.settings, {"temperature": 2e-9, "prior_scale": 2.0}
    user.do(actions.apply_point, Settings("mini", iterations=99), point, "The best trial")
    assert user.session.setup.settings == replace(before, **point)
    assert "found with the preset mini" in user.message


def test_a_stacks_reference_follows_its_frame_and_the_size_and_region_stay(user):
    cleans = [scene(seed, 0.1) for seed in range(3)]
    user.upload(stack([scene(seed) for seed in range(3)]), "stack.tif")
    user.enter(frame=1, region="6, 6, 30, 30")
    user.do(actions.upload_reference, [SeriesFile("cleans.tif", data=stack(cleans))])
    assert np.array_equal(user.session.setup.problem.reference.pixels, cleans[1])
    user.enter(size=32, frame=2)
    problem = user.run().work.problem
    assert np.array_equal(problem.reference.pixels, as_image(cleans[2]).shrunk(32).pixels)
    assert problem.region == (4, 4, 20, 20)


def test_a_reference_is_taken_in_the_images_units_and_a_noise_level_in_stored_values(user):
    dataset = pydicom.dcmread(dicom_path("CT_small.dcm"))
    dataset.RescaleSlope, dataset.RescaleIntercept = 2, -4000
    user.upload(dicom_bytes(dataset), "ct.dcm")
    user.do(actions.upload_reference, [SeriesFile("hu.npy", data=npy(2.0 * dataset.pixel_array - 4000))])
    user.enter(noise_level=10)
    problem = user.session.setup.problem
    assert user.session.text("reference_units") == "rescaled"
    assert np.array_equal(problem.reference.pixels, dataset.pixel_array)
    assert problem.hints.level == 10


def test_the_noise_can_be_measured_in_a_flat_region_or_a_repeat(user):
    user.enter(noise_from="flat")
    assert user.session.drawing == "flat"
    user.do(Session.start, "denoise")
    assert "Draw the flat region" in user.message
    user.enter(flat="24, 2, 22, 36")
    assert user.run().work.problem.hints.flat == (24, 2, 22, 36)
    user.enter(noise_from="repeat")
    user.do(actions.upload_repeat, [SeriesFile("again.npy", data=npy(scene(1)))])
    hints = user.reopened(user.run()).session.setup.problem.hints
    assert hints.flat is None
    assert np.array_equal(hints.repeat.pixels, scene(1))


def test_a_result_stays_beside_its_input_and_says_what_has_changed(user):
    run = user.run()
    user.enter(noise_level=20)
    user.do(actions.upload_reference, [SeriesFile("clean.npy", data=npy(scene(0, 0.1)))])
    assert user.result is run
    note = outdated(user.session.history.result(user.session.setup)[0], user.session.setup)
    assert "Noise: Its own; Noise level: estimated" in note
    user.upload(npy(scene(1)))
    assert user.result is None


def test_curves_keep_their_numbers_differ_in_their_labels_and_outlive_a_reload(user, service):
    runs = []
    for level in range(1, 11):
        user.enter(noise_level=level)
        runs.append(user.run())
    service.delete(runs[4].record.id)
    session = user.reopened(runs[-1]).session
    cards = session.history.curves(session.history.result(session.setup)[0])
    assert [card.number for card in cards] == [3, 4, 6, 7, 8, 9, 10]
    assert all(
        label.endswith(f"noise level {card.number}") for card, label in zip(cards, curve_labels(cards), strict=True)
    )


def test_a_run_that_stored_no_setup_reopens_as_what_it_was(user, service):
    clean = read_sample("chest").shrunk(64)
    job = service.submit(Denoising(Problem.simulated(clean, 0.07, Hints(level=900)), Settings(iterations=3)))
    job.done.wait()
    other = user.reopened(job.run)
    texts = [other.session.text(name) for name in ("sample", "size", "mode", "add_noise", "noise_level")]
    assert texts == ["chest", "64", "simulated", "0.07", "900"]
    assert other.result is job.run


def test_the_sidebar_can_show_the_example_whole():
    wanted = example()
    setup = Setup.of_work(wanted)
    work = setup.work("compare")
    assert (setup.source.sample, setup.settings.method) == ("chest", "mfvi")
    assert (work.variants, work.seeds) == (wanted.variants, wanted.seeds)
    assert np.array_equal(work.problem.image.pixels, wanted.problem.image.pixels)


def test_saved_settings_are_replaced_and_deleted_only_on_a_yes(user):
    saved = user.session.saved
    user.do(actions.save_settings, "mine")
    user.enter(seed=5)
    user.do(actions.save_settings, "mine")
    assert saved.load("mine").seed == 0
    user.do(Session.answer, True)
    assert saved.load("mine").seed == 5
    for yes, left in (False, ["mine"]), (True, []):
        user.do(actions.delete_settings, "mine")
        user.do(Session.answer, yes)
        assert saved.names() == left


def test_the_list_of_runs_is_paged_and_tells_true_states(user, service):
    folder = service.store.folder(user.run().record.id)
    for number in range(PAGE):
        shutil.copytree(folder, folder.with_name(f"copy{number}"))
    folder.with_name("broken").mkdir()
    service.gate.clear()
    jobs = [service.submit(user.session.setup.work("denoise")) for _ in range(3)]
    wait_until(lambda: len(service.store.scan("")[0]) == PAGE + 4)
    first, last = (list_runs(service, "", page) for page in (0, 99))
    assert (len(first.states), last.page, len(last.states), last.total) == (PAGE, 1, 5, PAGE + 5)
    assert first.states["broken"] == "damaged"
    assert {first.states[job.run.record.id] for job in jobs} <= {"running", "queued"}
    assert list_runs(service, "someone else", 0).states == {"broken": "damaged"}


def test_arrays_from_a_notebook_are_told_apart_by_name(service, monkeypatch):
    monkeypatch.setattr(process, "_service", service)
    knee, frames = scene(0), [scene(1), scene(2)]
    pages = Dashboard(knee), Dashboard(frames[0]), Dashboard(frames[1])
    names = [page._session.setup.source.image.name for page in pages]
    assert (names[0], len(set(names))) == ("knee", 3)


def test_what_an_upload_changes_is_said_in_one_line(user):
    user.enter(sample="chest", size=64)
    user.session.setup = user.session.setup.with_prior("untrained")
    user.upload(npy(scene(1)))
    assert user.message == (
        "Also changed: Working size → Full; Noise → Its own; Prior → Pre-trained (best quality), with its settings."
    )
