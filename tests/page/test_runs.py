"""What the page says of its runs: how far they are, what sets them apart, and what has happened to them."""

from dataclasses import replace

from coldpost.fitting.posterior import Posterior
from coldpost.fitting.result import Progress
from coldpost.fitting.stages import continued
from coldpost.jobs.run import Run
from coldpost.jobs.work import Denoising
from coldpost_app.cli.progress import Bars
from coldpost_app.state.run_list import list_runs


def test_a_fit_that_goes_on_counts_from_where_it_was(user):
    user.enter(iterations=100)
    run = user.run()
    stopped = replace(run.outcome, progress=Progress(100, (60,), (1.0,)))
    work = Denoising(run.work.problem, continued(stopped, {"temperature": 1e-5}), Posterior.of(stopped))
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
    ]:
        user.enter(**change)
        user.run()
    described = [row[3] for row in list_runs(service, "", 0).rows.body]
    assert len(set(described)) == 12
    assert described[-2] == "fast, 7 iterations, 48 × 40 px"
