"""A Tinker patch that release 0.1.0 packed and staged, under the current daemon and Tinker's
loader.

It is built on each run, since a Tinker patch contains files from Tinker.
"""
import os
import shutil

from support.device import Device, Publisher, get_program_path
from tinker import tinker_app
from tinker.upstream import Upstream


def test_a_staged_tinker_patch_stays_and_can_be_revoked(tmp_path, monkeypatch):
    with Device() as device:
        upstream = Upstream(copy_to=device.root / "upstream")
        base = upstream.sign_apk(tinker_app.OLD.write(device.root / "base.apk"))
        patch = upstream.build_patch(base, tinker_app.NEW.write(tmp_path / "new.apk"),
                                     tmp_path / "output")
        tinker_device = tinker_app.TinkerDevice(device, upstream, base, tmp_path)
        with monkeypatch.context() as released:
            released.setenv("PATCHD_BUILD", os.environ["PATCHD_RELEASED_BUILD"])
            publisher = Publisher(tmp_path)
            fix = tinker_app.Fix(patch, publisher.pack(base, None, 1, "--tinker", patch))
            device.trust(publisher)
            device.start().push(fix.bundle)
            assert tinker_device.start_and_get_directory() == tinker_device.get_directory(fix)
            device.wait_for_state(1, "loaded")
            device.stop()

        for name in ("patchd", "patchctl"):
            shutil.copy(get_program_path(name), device.root)
        device.start().wait_until_idle()
        assert device.get_state(1) == "loaded"
        assert tinker_device.start_and_get_directory() == tinker_device.get_directory(fix)
        device.run_ctl("disable", tinker_device.app.package)
        assert tinker_device.start_and_get_directory() is None
        device.run_ctl("enable", tinker_device.app.package)
        assert tinker_device.start_and_get_directory() == tinker_device.get_directory(fix)
        device.push(publisher.sign_command("revoke", "--package", tinker_device.app.package,
                                           "--number", 1))
        assert tinker_device.start_and_get_directory() is None
