import pytest

from coldpost.jobs.service import Service
from coldpost.jobs.store import Store


@pytest.fixture
def service(data_dir):
    service = Service(Store(data_dir), "cpu")
    yield service
    service.close()


def finished(job):
    assert job.done.wait(120)
    return job.run
