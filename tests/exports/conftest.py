import pytest

from tests.exports.databases import Databases, postgres_server


@pytest.fixture(scope="session")
def databases():
    with postgres_server() as link:
        yield Databases(link)
