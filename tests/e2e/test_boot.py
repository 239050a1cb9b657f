"""The first app starts after a boot.

A device can lose synced data. No start may load a corrupt file, and the daemon must restage the
patch from the store.
"""
import signal
from pathlib import Path

import pytest
from checks import corrupt_byte

from support import wire
from support.device import wait_until
from support.sample import OLD


@pytest.fixture
def staged(device, app, fix):
    """The staged dex of patch 2, whose fallback is patch 1. The daemon is stopped."""
    for number in (1, 2):
        device.push(fix(number))
        assert device.run_app(app) == number
    process = device.launch(app)
    process.call("close")
    device.wait_until_idle()
    device.stop(signal.SIGKILL)
    # The kernel's boot id cannot be changed, so change the recorded one.
    (process.directory.parent / "patchd.checked").write_text("0" * 36)
    return process.files[0]


def zero_file(path):
    path.write_bytes(bytes(path.stat().st_size))


def test_an_app_that_starts_before_the_daemon_skips_corrupt_files(device, app, staged):
    good = staged.read_bytes()
    corrupt_byte(staged)
    for _ in range(2):
        process = device.launch(app)
        assert process.number == 1 and "damaged" in process.note
        process.call("close")
    device.start()
    assert device.run_app(app) == 2 and staged.read_bytes() == good


def test_files_are_verified_once_per_boot(device, app, staged):
    assert device.run_app(app) == 2
    corrupt_byte(staged)
    assert device.run_app(app) == 2


@pytest.mark.parametrize("device", ["handoff"], indirect=True)
def test_an_interrupted_verification_is_repeated(device, app, staged):
    good = staged.read_bytes()
    corrupt_byte(staged)
    device.start()
    with wire.Client(device.socket, app.get_uid()) as client:
        reply = client.call(start={"report": {"package": app.package}, "timeout_ms": 60000})
        assert reply.assignment.verify
    assert device.run_app(app) == 2 and staged.read_bytes() == good


def test_the_first_patch_can_arrive_before_unlock(handoff, publisher):
    aware = OLD.copy_with(direct_boot_aware=True)
    app = handoff.install(aware)
    handoff.push(publisher.pack(aware, aware.copy_with(answer=1), 1))
    # Like a locked directory, it can be opened but allows no new files.
    handoff.get_data_dir(app).chmod(0o500)
    assert handoff.run_app(app) == 1


@pytest.mark.parametrize("lose_file", [zero_file, lambda path: path.write_bytes(b""), Path.unlink],
                         ids=["zeroed", "emptied", "gone"])
@pytest.mark.parametrize("pattern", ["*.dex", "*"])
def test_all_but_the_database_may_be_lost(device, app, staged, lose_file, pattern):
    good = staged.read_bytes()
    for directory in (device.store / "cache", device.get_data_dir(app)):
        for path in filter(Path.is_file, list(directory.rglob(pattern))):
            lose_file(path)
    device.start()

    def is_repaired():
        process = device.launch(app)
        process.call("close")
        assert process.number == 0 or process.files[0].read_bytes() == good
        return process.number == 2
    wait_until(is_repaired)
