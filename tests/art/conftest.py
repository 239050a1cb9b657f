import tempfile
from pathlib import Path

import pytest

from art.app_runtime import AppRuntime
from support.device import make_directory


@pytest.fixture(scope="session")
def runtime():
    with tempfile.TemporaryDirectory(prefix="patchd-art-") as directory:
        yield AppRuntime(make_directory(Path(directory), 0o755))


@pytest.fixture(params=["", "true"], ids=["fresh", "prepend"])
def either_loader(request):
    """The manifest meta-data for each class loading strategy."""
    return {"org.patchd.prepend": request.param}
