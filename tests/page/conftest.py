import pytest

from tests.page.user import User, quick_service


@pytest.fixture
def service(data_dir):
    with quick_service(data_dir) as service:
        yield service


@pytest.fixture
def user(service):
    return User(service)
