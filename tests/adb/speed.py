"""Times `patchctl push` and `adb push` of one large bundle, for tests/bench, under confine.py.

usage: speed.py DIRECTORY

Writes DIRECTORY/result.json with the median seconds of each command for each link.
"""
import json
import os
import random
import statistics
import sys
import time
from pathlib import Path

from adb.server import AdbServer, ThrottledProxy
from support.device import Publisher
from support.sample import OLD

SIZE, RUNS = 64 << 20, 3
LINKS = {"paced at 40 MB/s, like USB 2": 40e6, "loopback": None}


def time_call(action, *arguments):
    os.sync()
    start = time.perf_counter()
    action(*arguments)
    return time.perf_counter() - start


def measure_pushes(directory, publisher, bundle, rate):
    with AdbServer(directory, publisher) as adb_server:
        # The first device has another build, so its push completes once the bundle is stored.
        adb_devices = adb_server.create_device(
            OLD.copy_with(version_code=2)), adb_server.create_device(OLD)
        other, matching = (adb_server.connect(ThrottledProxy(adb_device, rate=rate) if rate
                                              else adb_device).serial for adb_device in adb_devices)
        times = {"adb": time_call(adb_server.run_adb, "-s", other, "push", bundle,
                                  "/mnt/device/copy"),
                 "stored": time_call(adb_server.run_ctl, "-s", other, "push", bundle, "--hold"),
                 "staged": time_call(adb_server.run_ctl, "-s", matching, "push", bundle)}
        assert ([adb_device.device.get_state(1) for adb_device in adb_devices]
                == ["stored", "staged"])
        return times


def main(directory):
    publisher = Publisher(directory)
    noise = {"assets/noise.png": random.Random(1).randbytes(SIZE)}
    bundle = publisher.pack(OLD, OLD.copy_with(entries=noise), 1)
    result = {}
    for link, rate in LINKS.items():
        runs = [measure_pushes(directory, publisher, bundle, rate) for _ in range(RUNS)]
        result[link] = {key: statistics.median(run[key] for run in runs) for key in runs[0]}
    (directory / "result.json").write_text(json.dumps(result))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
