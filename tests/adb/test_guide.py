"""Runs the shell blocks of docs/operating.md in order, against a device attached over adb."""
import os
import re
from pathlib import Path

from support.device import get_program_path, run
from support.sample import NEW, OLD

GUIDE = Path(__file__).parents[2] / "docs/operating.md"


def test_operating_guide(adb_server, adb_device, tmp_path):
    def run_block(block):
        path = f"{get_program_path('patchctl').parent}:{os.defpath}"
        return run("sh", "-ec", block, cwd=tmp_path, env={**adb_server.env, "PATH": path})

    OLD.write(tmp_path / "old.apk")
    NEW.write(tmp_path / "new.apk")
    make_keys, list_keys, *blocks, list_unpatched = re.findall(
        r"```sh\n(.*?)```", GUIDE.read_text(), re.DOTALL)
    run_block(make_keys.replace("keygen", "keygen --no-password"))
    adb_device.device.replace_file(adb_device.device.trusted_keys, run_block(list_keys).stdout)
    for block in blocks:
        run_block(block)
    assert run_block(list_unpatched).stdout.split() == [adb_device.serial]
    assert adb_device.device.run_app(adb_device.app) == 3
    assert run_block(list_unpatched).stdout == ""
