import pytest

from adb.server import AdbServer
from support.sample import OLD


@pytest.fixture(scope="session")
def adb_home(tmp_path_factory):
    return tmp_path_factory.mktemp("home")


@pytest.fixture
def adb_server(adb_home, publisher):
    with AdbServer(adb_home, publisher) as adb_server:
        yield adb_server
        assert adb_server.list_forwards() == []


@pytest.fixture
def adb_device(adb_server):
    return adb_server.add_device(OLD)


@pytest.fixture(scope="session")
def fix(publisher):
    return publisher.pack(OLD, OLD.copy_with(answer=42), 1)
