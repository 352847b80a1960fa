import pickle
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest

from coldpost.caching import cached_property


class Slow:
    def __init__(self, work):
        self.work = work

    @cached_property
    def value(self):
        return self.work()


def values_of(objects):
    with ThreadPoolExecutor(len(objects)) as pool:
        return list(pool.map(lambda each: each.value, objects))


def test_two_objects_compute_side_by_side():
    both_inside = Barrier(2, timeout=20)
    assert sorted(values_of([Slow(both_inside.wait), Slow(both_inside.wait)])) == [0, 1]


def test_threads_that_share_an_object_share_the_work():
    shared = Slow(lambda: [sum(range(1000)) for _ in range(2000)])
    assert len(set(map(id, values_of([shared] * 4)))) == 1


def test_a_failure_is_not_kept_and_a_value_is_pickled():
    slow = Slow([].pop)
    with pytest.raises(IndexError):
        _ = slow.value
    slow.work = [7].pop
    assert slow.value == pickle.loads(pickle.dumps(slow)).value == 7
