"""Fixtures that every suite may use."""
import pytest

from support.device import MODES, Device, Publisher


@pytest.fixture(scope="session")
def publisher(tmp_path_factory):
    return Publisher(tmp_path_factory.mktemp("publisher"))


def start_device(mode, publisher):
    with Device(mode) as device:
        device.trust(publisher)
        yield device.start()


@pytest.fixture(params=MODES)
def device(request, publisher):
    """A device that trusts `publisher`, with its daemon running: once in each mode."""
    yield from start_device(request.param, publisher)


@pytest.fixture
def direct(publisher):
    yield from start_device("direct", publisher)


@pytest.fixture
def handoff(publisher):
    yield from start_device("handoff", publisher)
