import functools
import random

import pytest
from packing import Packer

from support.sample import OLD


@pytest.fixture(scope="session")
def fix(publisher):
    """fix(n): patch n for the sample app, after which its answer is 100 + n."""
    @functools.cache
    def make(number, *options):
        return publisher.pack(OLD, OLD.copy_with(answer=100 + number), number, *options)
    return make


@pytest.fixture(scope="session")
def large_fix(publisher):
    """Patch 1, with a payload of four chunks."""
    noise = random.Random(1).randbytes(900000)
    return publisher.pack(OLD, OLD.copy_with(answer=101, entries={"assets/noise": noise}), 1)


@pytest.fixture(scope="session")
def revoke(publisher):
    @functools.cache
    def make(number):
        return publisher.sign_command("revoke", "--package", OLD.package, "--number", number)
    return make


@pytest.fixture
def app(device):
    return device.install(OLD)


@pytest.fixture
def packer(tmp_path, publisher):
    return Packer(tmp_path, publisher)
