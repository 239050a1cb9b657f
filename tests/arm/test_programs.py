"""The programs that ./dev dist ships."""
import os
import re
import shutil
import socket
import stat
from pathlib import Path

import pytest

from support.device import Device, make_directory, run
from support.sample import NEW, OLD, read_entries

DIST = Path(os.environ["PATCHD_DIST"])
ABIS = {"arm64": "arm64-v8a", "armv7": "armeabi-v7a", "x86_64": "x86_64"}
pytestmark = pytest.mark.parametrize("target", ABIS)


@pytest.mark.parametrize("name", ["patchd", "patchctl"])
def test_static_stripped_and_hardened(target, name):
    path = DIST / target / name
    elf = run("readelf", "--wide", "--headers", "--dynamic", path).stdout
    assert not re.search(r"INTERP|NEEDED|TEXTREL|\.symtab|\.debug", elf)
    assert "GNU_RELRO" in elf and re.search(r"GNU_STACK.* RW ", elf)
    assert b"stack smashing detected" in path.read_bytes()
    assert b"nsswitch.conf" not in path.read_bytes()
    segments = re.findall(r"LOAD.* ([RWE ]{3}) (0x\w+)\n", elf)
    assert segments and all(flags != "RWE" for flags, _ in segments)
    if target != "armv7":
        assert "Position-Independent" in elf
        assert all(int(alignment, 16) >= 16384 for _, alignment in segments)


def test_patchd_is_small(target):
    assert (DIST / target / "patchd").stat().st_size <= 2_500_000


class BareDevice(Device):
    """Runs the programs in a chroot without /etc, /tmp, users or shared libraries."""

    def __init__(self, target):
        super().__init__(abis=ABIS[target])
        for name in "patchd", "patchctl":
            shutil.copy(DIST / target / name, self.root / "system")
        for name, minor in ("null", 3), ("random", 8), ("urandom", 9):
            os.mknod(self.root / "dev" / name, stat.S_IFCHR | 0o444, os.makedev(1, minor))
        run("mount", "-t", "proc", "proc", make_directory(self.root / "proc", 0o755))

    def __exit__(self, *failure):
        run("umount", "--lazy", self.root / "proc")
        super().__exit__(*failure)

    def get_command(self):
        return ["chroot", self.root, "/system/patchd", "--sdk", "34", "--abis", self.abis]

    def run_ctl(self, *arguments, **options):
        return run("chroot", self.root, "/system/patchctl", *arguments, "--socket",
                   "/dev/socket/patchd", **options)


def test_a_patch_is_staged_on_a_bare_root(target, publisher, tmp_path, monkeypatch):
    monkeypatch.setenv("QEMU_UNAME", "3.10.0")
    if target == "arm64":
        monkeypatch.setenv("QEMU_PAGESIZE", "16384")
    old, new = (app.copy_with(abis=tuple(ABIS.values())) for app in (OLD, NEW))
    fixed = read_entries(new.write(tmp_path / "new.apk"))
    with BareDevice(target) as device, socket.socket(type=socket.SOCK_DGRAM,
                                                     family=socket.AF_UNIX) as logd:
        logd.bind(str(device.root / "dev/socket/logdw"))
        device.trust(publisher)
        app = device.install(old)
        shutil.copy(publisher.pack(old, new, 1), device.root / "fix.patchd")
        device.start().run_ctl("push", "/fix.patchd")

        [staged] = device.list_patch_dirs(app)
        library = f"lib/{ABIS[target]}/libsample.so"
        assert (staged / library).read_bytes() == fixed[library]
        assert (staged / "dex/classes2.dex").read_bytes() == fixed["classes2.dex"]
        resources = read_entries(staged / "res/resources.apk")
        assert resources["resources.arsc"] == fixed["resources.arsc"]
        assert "staged" in device.run_ctl("log").stdout

        # Header: buffer id (main), thread id, timestamp. Body: priority, tag, message.
        entry = logd.recv(4096, socket.MSG_DONTWAIT)
        assert re.fullmatch(rb"\0.{10}\x04patchd\0release .* is ready.*\0", entry, re.DOTALL)

        shutil.copy(publisher.key, device.root / "release.key")
        device.run_ctl("revoke", "--key", "/release.key", "--package", app.package, "--number", 1)
        assert not device.list_patch_dirs(app)
