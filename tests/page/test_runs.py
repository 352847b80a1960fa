"""What the page says of its runs: how far they are, what sets them apart, and what has happened to them."""

from dataclasses import replace

from coldpost.fitting.posterior import Posterior
from coldpost.fitting.result import Progress
from coldpost.fitting.stages import continued
from coldpost.jobs.run import Run
from coldpost.jobs.work import Denoising
from coldpost_app.cli.progress import Bars
from coldpost_app.state.run_list import list_runs
from coldpost_app.state.session import Session
from coldpost_app.views.runs import RunsView
from tests.page.user import npy, scene


def test_a_fit_that_goes_on_counts_from_where_it_was(user):
    user.enter(iterations=100)
    run = user.run()
    stopped = replace(run.outcome, progress=Progress(100, (60,), (1.0,)))
    work = Denoising(
        run.work.problem,
        continued(stopped, {"temperature": 1e-5}),
        Posterior.of(stopped),
    )
    record, later = replace(run.record, state="running"), replace(stopped, progress=Progress(100, (60, 70), (1.0, 1.0)))
    assert [Run(record, work, outcome).fraction for outcome in (None, later)] == [0.6, 0.7]


def test_a_notice_is_told_once_and_stays_in_the_list(user, service, capsys):
    job = service.job(user.run().record.id)
    job.run = job.run.noting("It started again.")
    service.store.save(job.run)
    for _ in range(2):
        Bars().wait_for_any([job])
    assert capsys.readouterr().err.count("It started again.") == 1
    service._jobs.clear()  # as in the next process
    Bars().wait_for_any([service.job(job.run.record.id)])
    assert (capsys.readouterr().err, user.reopened(job.run).message) == ("", "")
    assert "It started again." in list_runs(service, "", 0).rows.body[0][-2]


def test_runs_that_differ_in_anything_differ_in_the_list(user, service):
    user.run()
    for change in [
        {"iterations": 7},
        {"seed": 2},
        {"objective": "partial"},
        {"defects": "fill"},
        {"size": 32},
        {"region": "0, 0, 16, 16"},
        {"region": "2, 0, 16, 16"},
        {"noise_level": 3},
        {"noise_correlation": 0.3},
        {"mode": "simulated"},
        {"preset": "best"},
        {"neighbours": "ignore"},
    ]:
        user.enter(**change)
        user.run()
    described = [row[3] for row in list_runs(service, "", 0).rows.body]
    assert len(set(described)) == 13
    assert "no neighbours" in described[0]
    assert described[-2] == "fast, 7 iterations, 48 × 40 px"


def overlaid(user):
    plot = user.settled(RunsView)._curves
    return dict(zip(plot._lines.data["label"], map(list, plot._lines.data["steps"]), strict=True))


def test_overlaid_curves_follow_the_runs_and_the_ticks_and_say_how_they_differ(user, service):
    user.enter(iterations=5)
    first = user.run()
    user.enter(iterations=7)
    second = user.run()
    user.upload(npy(scene(1)), "second.npy")
    service.gate.clear()
    user.do(Session.start, "denoise")
    job = user.session.history.jobs[-1]
    user.tick(first, second, job.run)
    user.press(RunsView, "Compare curves")
    assert {label[7:].partition(", MFVI")[0]: steps for label, steps in overlaid(user).items()} == {
        "5 iterations": [5],
        "7 iterations": [7],
    }
    service.gate.set()
    job.done.wait()
    assert sorted(label.split()[1] for label in overlaid(user)) == ["first.npy,", "first.npy,", "second.npy,"]
    user.tick(first)
    assert list(overlaid(user).values()) == [[5]]


def test_the_address_keeps_a_run_whose_input_is_changed(user, service):
    first = user.run().record.id
    user.enter(size=32)
    service.gate.clear()
    user.do(Session.start, "denoise")
    job = user.session.history.jobs[-1]
    user.upload(npy(scene(1)))
    assert user.session.history.address(user.session.setup) == job.run.record.id != first
    service.gate.set()
    job.done.wait()
    assert user.session.history.address(user.session.setup) == job.run.record.id
