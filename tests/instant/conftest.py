import tempfile
from pathlib import Path

import pytest

from instant.shop import Shop
from support.device import make_directory


@pytest.fixture(scope="session")
def shop():
    with tempfile.TemporaryDirectory(prefix="patchd-instant-") as directory:
        yield Shop(make_directory(Path(directory), 0o755))
