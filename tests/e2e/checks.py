"""Assertions and helpers that the daemon's tests share."""
import os
from pathlib import Path


def get_state_after_push(device):
    """Returns the state of an applicable patch right after its push, for the device's mode."""
    return "staged" if device.mode == "direct" else "ready"


def snapshot_tree(directory):
    """Returns the paths, link targets and file contents under `directory`."""
    def read_content(path):
        if path.is_symlink():
            return os.readlink(path)
        return path.read_bytes() if path.is_file() else None
    return {str(path.relative_to(directory)): read_content(path)
            for path in Path(directory).rglob("*")}


def assert_refused(device, bundle, *words, options=(), uid=0):
    """Asserts that the push fails, that the error and the log give the reason, and that no patch
    changes."""
    before = device.get_status(), snapshot_tree(device.root / "data/user")
    result = device.push(bundle, *options, check=False, uid=uid)
    assert result.returncode == 1, result.stdout
    last_entry = device.get_log().splitlines()[-1]
    for word in words:
        assert word in result.stderr and word in last_entry
    assert "refused" in last_entry
    assert (device.get_status(), snapshot_tree(device.root / "data/user")) == before


def corrupt_byte(path, at=-1):
    data = bytearray(path.read_bytes())
    data[at] ^= 0x40
    path.write_bytes(data)
