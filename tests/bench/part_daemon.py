"""What the daemon and libpatchd cost an app's start and an idle device."""
import os
import random
import re
import shutil
import socket
import statistics
import time
from pathlib import Path

from measure import time_call
from report import Table, format_mib, format_ms, format_number

from support import wire
from support.device import CONFIRMED, MODES, Device, wait_until
from support.device import run as run_command
from support.sample import OLD, read_entries, write_entries

START_COUNT = 200
LARGE_SIZE = 32 << 20
PACKAGE_COUNT, USER_COUNT = 500, 4


def time_start(device, app):
    """Seconds in patchd_start of a new process, after a good start."""
    times = []
    for _ in range(START_COUNT):
        process = device.launch(app)
        assert process.number == 1
        process.report(CONFIRMED)
        process.kill()
        times.append(process.microseconds / 1e6)
    return statistics.median(times)


def measure_cold_starts(bench, bundles):
    for mode in MODES:
        for name, bundle in bundles.items():
            with Device(mode, echo_log=False) as device:
                device.trust(bench.publisher)
                app = device.install(OLD)
                device.start().push(bundle)
                with_daemon = time_start(device, app)
                device.stop()
                yield [mode, name, format_ms(with_daemon), format_ms(time_start(device, app))]


def measure_first_copy(bench, name, bundle):
    start_times, copy_times = [], []
    for _ in range(7):
        with Device("handoff", echo_log=False) as device:
            device.trust(bench.publisher)
            app = device.install(OLD)
            device.start().push(bundle)
            [files] = device.store.glob("cache/*/*/files")
            run_command("sync")
            process = device.launch(app)
            assert process.number == 1
            start_times.append(process.microseconds / 1e6)
            run_command("sync")
            script = 'cp -r "$1" "$2" && find "$2" -exec sync {} +'
            copy_times.append(time_call(run_command, "sh", "-c", script, "-", files,
                                        device.root / "copy")[0])
    start, copy = statistics.median(start_times), statistics.median(copy_times)
    return [name, format_ms(start), format_ms(copy), format_number(start / copy)]


def read_status_field(device, name):
    status = Path(f"/proc/{device.daemon.pid}/status").read_text()
    return int(re.search(rf"^{name}:\s*(\d+)", status, re.MULTILINE)[1])


def count_wake_ups(device, seconds):
    def count_switches():
        return sum(int(re.search(r"^voluntary_ctxt_switches:(.*)", status.read_text(), re.M)[1])
                   for status in Path(f"/proc/{device.daemon.pid}/task").glob("*/status"))
    before = count_switches()
    time.sleep(seconds)
    return count_switches() - before


def write_renamed_apk(entries, package, path):
    """The sample app under another name of the same length, without running aapt2 again."""
    manifest = entries["AndroidManifest.xml"].replace(OLD.package.encode("utf-16-le"),
                                                      package.encode("utf-16-le"))
    write_entries(path, entries | {"AndroidManifest.xml": manifest})
    return path


def create_apps(bench, count):
    """Yields (package, APK, two bundles) for `count` apps."""
    directory = bench.create_directory()
    old, *fixes = [read_entries(OLD.copy_with(answer=answer).write(directory / "app.apk"))
                   for answer in (OLD.answer, 1, 2)]
    for index in range(count):
        package = f"{OLD.package[:-3]}{index:03}"
        base = write_renamed_apk(old, package, directory / f"{package}.apk")
        bundles = [
            bench.publisher.pack(base, write_renamed_apk(fix, package, directory / "fix.apk"),
                                 serial).read_bytes() for serial, fix in enumerate(fixes, 1)]
        yield package, base, bundles


def time_first_answer(device, package):
    """Seconds from the daemon's exec to a package's status."""
    with socket.socket(socket.AF_UNIX) as init_socket:
        init_socket.bind(str(device.socket))
        init_socket.listen()
        device.start(wait=False, pass_fds=[init_socket.fileno()],
                     env={"ANDROID_SOCKET_patchd": str(init_socket.fileno())})
        start_time = time.perf_counter()
        with wire.Client(device.socket) as client:
            assert client.call(status={"package": package}).status.patches
        return time.perf_counter() - start_time


def measure_idle(bench, mode, apps, builds):
    with Device(mode, echo_log=False) as device:
        device.trust(bench.publisher)
        for user in range(10, 9 + USER_COUNT):
            device.add_user(user)
        for package, base, _ in apps:
            device.install(base, package, OLD.version_code)
        device.start()
        with wire.Client(device.socket) as client:
            for _, _, bundles in apps:
                assert all(client.push(bundle).HasField("pushed") for bundle in reversed(bundles))
        for build, program in builds.items():
            device.stop()
            device.socket.unlink(missing_ok=True)
            shutil.copy(program, device.install_program("patchd"))
            answer = time_first_answer(device, apps[0][0])
            wait_until(lambda: not count_wake_ups(device, 0.5), "the daemon to become idle")
            yield [
                build,
                mode,
                format_ms(answer),
                format_mib(read_status_field(device, "VmRSS") << 10),
                format_mib(read_status_field(device, "RssAnon") << 10),
                str(count_wake_ups(device, 2)),
            ]


def build_static_daemon():
    root = Path(os.environ["PATCHD_ROOT"])
    run_command("sh", "-ec", ". tests/support/common.sh; . dist/static.sh; install_packages dist;"
                "build_static x86_64 daemon/patchd", cwd=root)
    return root / "build/x86_64/daemon/patchd"


def run(bench):
    random_bytes = random.Random(1).randbytes(LARGE_SIZE)
    bundles = {
        "one small dex": bench.publisher.pack(OLD, OLD.copy_with(answer=1), 1),
        "32 MiB": bench.publisher.pack(
            OLD, OLD.copy_with(answer=1, entries={"assets/big": random_bytes}), 1
        ),
    }
    apps = list(create_apps(bench, PACKAGE_COUNT))
    builds = {"static, as shipped": build_static_daemon(), "shared libraries": bench.patchd}
    return [
        Table("cold-start", ["mode", "patch", "ms", "ms, daemon down"],
              list(measure_cold_starts(bench, bundles))),
        Table("first-copy", ["patch", "first start, ms", "cp and sync, ms", "ratio"],
              [measure_first_copy(bench, *each) for each in bundles.items()]),
        Table("idle", ["build", "mode", "first answer, ms", "resident, MiB", "of which anonymous",
                       "wake-ups in 2 s"],
              [row for mode in MODES for row in measure_idle(bench, mode, apps, builds)]),
    ]
