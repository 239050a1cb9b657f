"""The current daemon with the libpatchd and the patchctl of release 0.1.0."""
import os
import shutil
from pathlib import Path

import pytest

from support.sample import NEW, OLD, read_entries

RELEASED_BUILD = Path(os.environ["PATCHD_RELEASED_BUILD"])


@pytest.fixture
def app(device):
    """An installed app whose processes have the released libpatchd."""
    shutil.copy(RELEASED_BUILD / "tests/e2e/app", device.root)
    return device.install(OLD)


def test_the_released_library_loads_confirms_and_drops_a_patch(device, app, publisher, tmp_path):
    device.push(publisher.pack(OLD, NEW, 1))
    process = device.launch(app)
    fixed = read_entries(NEW.write(tmp_path / "new.apk"))
    assert (process.directory / "dex/classes2.dex").read_bytes() == fixed["classes2.dex"]
    process.kill()
    assert device.run_app(app) == 1
    device.wait_for_state(1, "confirmed")
    device.push(publisher.sign_command("revoke", "--package", app.package, "--number", 1))
    assert device.run_app(app) == 0 and not device.list_patch_dirs(app)


def test_the_released_library_blocks_a_crash_loop(device, app, publisher):
    device.push(publisher.pack(OLD, NEW, 1))
    for _ in range(3):
        device.launch(app).crash()
    assert device.run_app(app) == 0
    device.wait_for_state(1, "blocked")
    device.run_ctl("unblock", app.package)
    assert device.run_app(app) == 1


def test_the_released_patchctl_operates_the_daemon(device, app, publisher):
    shutil.copy(RELEASED_BUILD / "client/cli/patchctl", device.root)
    device.push(publisher.pack(OLD, NEW, 1))
    assert device.run_app(app) == 1
    device.wait_for_state(1, "confirmed")
    device.run_ctl("disable", app.package)
    assert device.run_app(app) == 0
    device.run_ctl("enable", app.package)
    assert device.run_app(app) == 1
    device.run_ctl("revoke", "--key", publisher.key, "--package", app.package, "--number", 1)
    assert device.get_state(1) == "revoked" and "revoked" in device.get_log()
