"""The cache of downloads and builds that all checkouts share."""
import fcntl
import os
import tempfile
from pathlib import Path

CACHE = Path(os.environ["PATCHD_CACHE"])


def build_cached(name, build):
    """Returns CACHE / name. If it is missing, build(path) must create it at a temporary `path`.

    The entry is a file or a directory. It appears atomically, and only one process builds it.
    """
    entry = CACHE / name
    if entry.exists():
        return entry
    entry.parent.mkdir(parents=True, exist_ok=True)
    # Read-only, since root may have created the lock file.
    with os.fdopen(os.open(f"{entry}.lock", os.O_RDONLY | os.O_CREAT, 0o644)) as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not entry.exists():
            with tempfile.TemporaryDirectory(dir=entry.parent) as scratch:
                build(Path(scratch, entry.name))
                Path(scratch, entry.name).rename(entry)
    return entry
