"""Shared by record.py and the tests: the fixtures' location, their apps, and file listings."""
import hashlib
import json
from pathlib import Path

FIXTURES = Path(__file__).with_name("fixtures")
MAIN, DISABLED, RETIRED, SPLIT = (f"com.example.{name}"
                                  for name in ("sample", "disabled", "retired", "split"))
SECOND_USER = 10


def hash_files(root, pattern):
    """Returns {path relative to `root`: SHA-256} for the files that match `pattern`."""
    return {str(path.relative_to(root)): hashlib.sha256(path.read_bytes()).hexdigest()
            for path in sorted(root.glob(pattern)) if path.is_file()}


def hash_staged_files(device):
    return hash_files(device.root, "data/user*/*/*/tinker/patch-*/**/*")


def get_log_entries(device):
    entries = json.loads(device.run_ctl("log", "--json").stdout)["entries"]
    return [entry | {"device": None} for entry in entries]


def get_status_rows(device):
    """Returns the status rows without the fields that depend on wording or on temporary paths."""
    return [row | {"device": None, "reason": None} for row in device.get_status()]
