import json

import pytest

from support.device import MODES, Device, InstalledApp, run
from upgrade.scenario import FIXTURES, SECOND_USER


@pytest.fixture(scope="session")
def recorded(tmp_path_factory):
    """The directory that record.py describes."""
    directory = tmp_path_factory.mktemp("recorded")
    run("tar", "--extract", "--numeric-owner", "--preserve-permissions",
        "--file", FIXTURES / "release-0.1.0.tar.xz", "--directory", directory)
    return directory


@pytest.fixture(scope="session")
def files(recorded):
    return recorded / "publisher"


@pytest.fixture(scope="session")
def expected(recorded):
    return json.loads((recorded / "expected.json").read_text())


@pytest.fixture(params=MODES)
def upgraded(request, recorded, expected):
    """A recorded device with the current programs. Its daemon is not started."""
    mode = request.param
    with Device(mode) as device:
        run("cp", "-a", recorded / mode / "data", recorded / mode / "system", device.root)
        device.users.append(SECOND_USER)
        for app in expected[mode]["installed"]:
            apks = [device.root / path for path in app["apks"]]
            device.installed[app["package"]] = InstalledApp(**app | {"apks": apks})
        yield device
