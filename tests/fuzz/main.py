"""Runs the fuzz targets, one per core: on their seeds and regressions, or for a CPU time limit."""
import argparse
import os
import queue
import re
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from fuzz.seeds import TARGETS
from support.cache import CACHE
from support.procfs import read_process_stat
from support.sample import to_bytes

BUILD = Path(os.environ["PATCHD_BUILD"], "tests/fuzz")
CORPORA = CACHE / "fuzz"
REGRESSIONS = Path(__file__).with_name("regressions")
SEPARATOR = b"<=part=>"
# Inputs are at most 256 KiB, so exceeding either limit indicates a bug.
LIMITS = ["-timeout=20", "-malloc_limit_mb=256"]
SANITIZERS = {"UBSAN_OPTIONS": "print_stacktrace=1", "ASAN_OPTIONS": "quarantine_size_mb=16"}


def stop_after(process, seconds):
    """Stops `process` after `seconds` of CPU time, and returns the time used. libFuzzer's own limit
    counts wall time."""
    used = 0
    while process.poll() is None:
        used = read_process_stat(process.pid).cpu_seconds
        if used >= seconds:
            process.send_signal(signal.SIGUSR1)
        time.sleep(1)
    return used


def run_target(name, minutes, core, scratch):
    """Runs the target `name`, prints the result, and returns whether it passed."""
    seeder, min_edges = TARGETS[name]
    for number, parts in enumerate(seeder()):
        (scratch / str(number)).write_bytes(SEPARATOR.join(map(to_bytes, parts)))
    inputs = [scratch, *REGRESSIONS.glob(name)]
    if minutes:
        (CORPORA / name).mkdir(parents=True, exist_ok=True)
    # On one core the code starts no threads, which would make coverage nondeterministic.
    command = ["taskset", "-c", str(core)] * bool(minutes) + [
        BUILD / name, *LIMITS, "-close_fd_mask=1", f"-artifact_prefix={BUILD / name}-",
        *(["-entropic_scale_per_exec_time=1", CORPORA / name] if minutes else ["-runs=0"]), *inputs]
    log = BUILD / f"{name}.log"
    with log.open("w") as output, subprocess.Popen(
            command, stderr=output, env={**SANITIZERS, **os.environ}) as process:
        used = stop_after(process, 60 * minutes) if minutes else 0
    message = log.read_text(errors="replace")
    if process.returncode:
        print(f"{name}: FAILED\n" + re.split(r"^#\d+\t.*\n", message, flags=re.M)[-1], flush=True)
        return False
    runs, edges = map(int, re.findall(r"^#(\d+)\t\w+ +cov: (\d+)", message, re.M)[-1])
    shallow = edges < min_edges
    print(f"{name}: {runs} inputs, {edges} edges" + f", {used / 60:.1f} CPU minutes" * bool(minutes)
          + f": FAILED, as its seeds should reach {min_edges}" * shallow, flush=True)
    return not shallow


def main():
    parser = argparse.ArgumentParser(prog="./dev test fuzz", description=__doc__)
    parser.add_argument("--minutes", type=float, help="fuzz each target for this much CPU time")
    parser.add_argument("targets", nargs="*", metavar="TARGET", help=", ".join(TARGETS))
    arguments = parser.parse_args()
    for name in set(arguments.targets) - set(TARGETS):
        parser.error(f"there is no target {name}: choose from {', '.join(TARGETS)}")
    cores = queue.Queue()
    for core in os.sched_getaffinity(0):
        cores.put(core)

    def run_on_free_core(name):
        core = cores.get()
        try:
            with tempfile.TemporaryDirectory() as scratch:
                return run_target(name, arguments.minutes, core, Path(scratch))
        finally:
            cores.put(core)

    with ThreadPoolExecutor(cores.qsize()) as pool:
        return not all(list(pool.map(run_on_free_core, arguments.targets or TARGETS)))


if __name__ == "__main__":
    sys.exit(main())
