"""A real adb server, and simulated devices that each run a real adbd."""
import contextlib
import itertools
import json
import math
import os
import select
import shutil
import signal
import socket
import struct
import subprocess
import sys
import threading
import time
from pathlib import Path

from adb import confine
from support import procfs
from support.device import (
    SHELL,
    Device,
    get_program_path,
    get_uid_options,
    make_directory,
    run,
    wait_until,
)

SERVER_PORT = 5037
PORTS = itertools.count(6001)


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class AdbDevice:
    """An adbd for `device`, whose socket it sees in /dev/socket. It runs as `uid`."""

    def __init__(self, device, uid=SHELL):
        self.device, self.port = device, next(PORTS)
        self.serial = f"127.0.0.1:{self.port}"
        self.directory = make_directory(device.root / "adb", 0o755, SHELL)
        tools = make_directory(self.directory / "bin", 0o755)
        # The base interpreter, since the shell uid may be unable to enter the cache.
        script = (f"#!{Path(sys.executable).resolve()}\n"
                  + Path(__file__).with_name("activity_manager.py").read_text())
        for name in ("am", "cmd", "dumpsys"):
            device.replace_file(tools / name, script, 0o755)
        device.replace_file(make_directory(tools / "support", 0o755) / "procfs.py",
                            Path(procfs.__file__).read_text())
        shutil.copy(get_program_path("patchctl"), tools)
        self.apps = []
        self._save({"sdk": device.sdk, "protected": False, "processes": [], "activities": {},
                    "opened": [], "commands": []})
        self.adbd = subprocess.Popen(
            ["bwrap", "--dev-bind", "/", "/", "--dev", "/dev",
             "--bind", device.socket.parent, "/dev/socket", "--tmpfs", "/mnt",
             "--bind", self.directory, "/mnt/device",
             "--ro-bind", Path(os.environ["PATCHD_ADBD"], "usr/lib"), "/mnt/lib", "--chdir", "/",
             "setpriv", f"--reuid={uid}", f"--regid={uid}", "--clear-groups",
             "/mnt/lib/android-sdk/platform-tools/adbd"],
            env={"ADBD_PORT": str(self.port), "PATH": "/mnt/device/bin:/usr/bin",
                 "LD_LIBRARY_PATH": f"/mnt/lib/{os.uname().machine}-linux-gnu/android"},
            stdin=subprocess.DEVNULL, start_new_session=True)
        wait_until(lambda: is_listening(self.port), "adbd")

    def send_signal(self, number):
        os.killpg(self.adbd.pid, number)

    def close(self):
        if self.adbd.returncode is not None:
            return
        self.send_signal(signal.SIGKILL)
        for process in self.adbd, *self.apps:
            process.kill()
            process.wait()

    @property
    def android(self):
        """The mock activity manager's state, and the commands that it has received."""
        return json.loads((self.directory / "android.json").read_text())

    def _save(self, state):
        (self.directory / "android.json").write_text(json.dumps(state))

    def update_state(self, **changes):
        self._save({**self.android, **changes})

    def add_process(self, app, name=None, user=0, persistent=False):
        self.apps.append(subprocess.Popen(["sleep", "600"], **get_uid_options(app.get_uid(user))))
        record = {"pid": self.apps[-1].pid, "uid": app.get_uid(user), "package": app.package,
                  "name": name or app.package, "persistent": persistent}
        self.update_state(processes=[*self.android["processes"], record])
        return self.apps[-1]


class Endpoint:
    """Serves one connection from the adb server, in a thread."""

    def __init__(self):
        self.listener = socket.create_server(("127.0.0.1", next(PORTS)))
        self.serial = "{}:{}".format(*self.listener.getsockname())
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with contextlib.suppress(OSError):
            with self.listener:
                host = self.listener.accept()[0]
            with host:
                self.serve(host)


class ThrottledProxy(Endpoint):
    """Forwards to `adb_device` at `rate` bytes per second, and disconnects after `limit` bytes."""

    def __init__(self, adb_device, limit=math.inf, rate=math.inf):
        self.adb_device, self.limit, self.rate = adb_device, limit, rate
        self.free_at = 0
        super().__init__()

    def _throttle(self, size):
        """Sleeps for the transfer time of `size` bytes. At most 1 ms of idle time is credited, to
        compensate for late wake-ups."""
        self.limit -= size
        self.free_at = max(self.free_at, time.monotonic() - 0.001) + size / self.rate
        time.sleep(max(0, self.free_at - time.monotonic()))

    def serve(self, host):
        with socket.create_connection(("127.0.0.1", self.adb_device.port)) as adb_device:
            for end in host, adb_device:
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while self.limit > 0:
                for ready in select.select([host, adb_device], [], [])[0]:
                    if not (data := ready.recv(65536)):
                        return
                    if ready is host:
                        self._throttle(len(data))
                    (adb_device if ready is host else host).sendall(data)


class UnauthorizedDevice(Endpoint):
    """Requests authentication and rejects every key. Debian's adbd has no authentication."""

    def serve(self, host):
        token, auth = bytes(20), int.from_bytes(b"AUTH", "little")
        challenge = struct.pack("<6I", auth, 1, 0, len(token), 0, auth ^ 0xFFFFFFFF) + token
        with host.makefile("rb") as packets:
            while header := packets.read(24):
                command, kind, _, size = struct.unpack_from("<4I", header)
                packets.read(size)
                if (command, kind) != (auth, 3):  # not yet the public key
                    host.sendall(challenge)


class AdbServer(contextlib.ExitStack):
    """An adb server, as a context manager. `home` is a temporary directory for adb's key."""

    def __init__(self, home, publisher):
        super().__init__()
        confine.assert_confined()
        self.publisher = publisher
        self.env = {"HOME": str(home), "TMPDIR": str(home), "PATH": "/usr/bin", "ADB_MDNS": "0"}
        server = subprocess.Popen(["adb", "server", "nodaemon"], env=self.env,
                                  stdin=subprocess.DEVNULL)
        self.callback(server.wait)
        self.callback(server.kill)
        wait_until(lambda: is_listening(SERVER_PORT), "the adb server")

    def run_adb(self, *arguments, **options):
        return run("adb", *arguments, env=self.env, **options)

    def run_ctl(self, *arguments, check=True, **env):
        return run(get_program_path("patchctl"), *arguments, check=check, env={**self.env, **env})

    def spawn_ctl(self, *arguments, **env):
        # A shell's background jobs ignore SIGINT, and child processes inherit that.
        command = ["/usr/bin/env", "--default-signal", get_program_path("patchctl"), *arguments]
        process = subprocess.Popen(command, env={**self.env, **env}, text=True,
                                   stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                                   stderr=subprocess.PIPE, start_new_session=True)
        self.callback(process.kill)
        return process

    def list_forwards(self):
        return self.run_adb("forward", "--list").stdout.split()

    def wait_for_state(self, port, state):
        wait_until(lambda: f"{port.serial}\t{state}\n" in self.run_adb("devices").stdout, state)

    def connect(self, port, state="device"):
        self.run_adb("connect", port.serial, check=False)
        self.wait_for_state(port, state)
        return port

    def create_device(self, app, uid=SHELL, **options):
        """Returns an unconnected AdbDevice with `app` installed and stored in its `app` field."""
        device = self.enter_context(Device(**options))
        device.trust(self.publisher)
        installed = device.install(app)
        adb_device = AdbDevice(device.start(), uid)
        self.callback(adb_device.close)
        adb_device.app = installed
        return adb_device

    def add_device(self, app, **options):
        return self.connect(self.create_device(app, **options))
