import pytest

from coldpost import Settings
from coldpost.errors import StoppedError
from coldpost.fitting.runner import Fit
from tests.support import wait_until

ENDLESS = Settings("mini", "dip", iterations=10_000)


def test_a_long_search_does_not_starve_a_single_run(small, scheduler):
    busy = scheduler.runner("ada")
    trials = [busy.submit(Fit(small, ENDLESS)) for _ in range(3 * scheduler.capacity)]
    assert scheduler.runner("bo").submit(Fit(small, Settings(iterations=2))).result(120).progress.step == 2
    assert not any(trial.done() for trial in trials)
    busy.stop.set()
    assert all(isinstance(trial.exception(60), StoppedError) for trial in trials)


def test_an_owners_further_jobs_wait_in_order_and_move_up(small, scheduler):
    runners, started = [scheduler.runner("ada") for _ in range(4)], set()

    def submit(index):
        return runners[index].submit(Fit(small, ENDLESS, on_progress=lambda _: started.add(index)))

    for _ in range(scheduler.capacity):
        submit(0)
    wait_until(lambda: sum(task.device is not None for task in scheduler._tasks) == scheduler.capacity)
    *_, last = [submit(index) for index in (1, 2, 3)]
    wait_until(lambda: started == {0, 1})
    assert [scheduler.place(runner) for runner in runners] == [None, None, 1, 2]
    runners[1].stop.set()
    wait_until(lambda: 2 in started)
    assert scheduler.place(runners[3]) == 1
    runners[3].stop.set()
    with pytest.raises(StoppedError):
        last.result(60)
    assert 3 not in started
