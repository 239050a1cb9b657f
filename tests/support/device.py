"""A simulated Android file system with the real daemon, and a publisher that signs its patches.

Every process runs under the uid that it has on a device, so this module needs root.
"""
import base64
import json
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

SYSTEM, PACKAGE_INFO, SHELL = 1000, 1032, 2000
MODES = ("direct", "handoff")
LOADED, CONFIRMED, FAILED, UNLOADABLE = range(4)
SECONDARY_PROCESS, STAGE_ONLY = 1, 2
# Generous, because nothing here is a test of speed.
TIMEOUT_SECONDS = 60


def get_program_path(name):
    directories = {"patchd": "daemon", "patchctl": "client/cli", "app": "tests/e2e"}
    return Path(os.environ["PATCHD_BUILD"]) / directories[name] / name


def get_uid_options(uid, groups=()):
    """Returns the subprocess keyword arguments that run a command as `uid`."""
    return {"user": uid, "group": uid, "extra_groups": list(groups)} if uid else {}


def wait_until(probe, description="the condition"):
    """Returns the first true result of probe(). Fails after TIMEOUT_SECONDS."""
    began = time.monotonic()
    while not (result := probe()):
        waited = time.monotonic() - began
        assert waited < TIMEOUT_SECONDS, f"timed out waiting for {description}"
        time.sleep(min(0.002 + waited / 5, 0.1))
    return result


def run(*command, check=True, uid=0, timeout=10 * TIMEOUT_SECONDS, **options):
    """Runs `command` as `uid` without input, and returns the CompletedProcess with its text output.

    Fails on a sanitizer report, and with `check` on a nonzero exit status.
    """
    result = subprocess.run([str(word) for word in command], capture_output=True, text=True,
                            stdin=subprocess.DEVNULL, timeout=timeout, **get_uid_options(uid),
                            **options)
    assert "Sanitizer" not in result.stderr and "runtime error" not in result.stderr, result.stderr
    assert not check or result.returncode == 0, result.stdout + result.stderr
    return result


def make_directory(path, mode, owner=0):
    path.mkdir(parents=True, exist_ok=True)
    os.chown(path, owner, owner)
    path.chmod(mode)
    return path


class Publisher:
    """A key pair that signs bundles and commands."""

    def __init__(self, directory, name="release"):
        self.directory = Path(directory)
        self.directory.mkdir(parents=True, exist_ok=True)
        run(get_program_path("patchctl"), "keygen", self.directory / name, "--no-password")
        self.key = self.directory / f"{name}.key"
        self.public_key = (self.directory / f"{name}.pub").read_text().splitlines()[1]
        self.key_id = base64.b64decode(self.public_key)[2:10][::-1].hex().upper()

    def _create_path(self, suffix):
        return Path(tempfile.mkdtemp(dir=self.directory)) / f"file{suffix}"

    def _to_path(self, app):
        return app.write(self._create_path(".apk")) if hasattr(app, "write_splits") else app

    def pack(self, base, fixed, number, *options):
        """`base` and `fixed` are paths or sample Apps; `fixed` may be None. Returns the bundle."""
        bundle = self._create_path(".patchd")
        source = ["--fixed", self._to_path(fixed)] if fixed else []
        run(get_program_path("patchctl"), "pack", "--key", self.key, "--number", number,
            "--base", self._to_path(base), *source, "-o", bundle, *options)
        return bundle

    def sign_command(self, command, *options):
        signed_command = self._create_path(".command")
        run(get_program_path("patchctl"), command, "--key", self.key, *options, "-o",
            signed_command)
        return signed_command


@dataclass
class InstalledApp:
    package: str
    app_id: int
    version_code: int
    apks: list
    seinfo: str = "default:targetSdkVersion=34"
    volume: str = "data"

    def get_uid(self, user=0):
        return user * 100000 + self.app_id


class Device:
    """A context manager that removes the tree on exit, and fails if the daemon exited uncleanly."""

    def __init__(self, mode="direct", sdk=34, abis="x86_64", options=(), echo_log=True):
        self.echo_log = echo_log
        self.mode, self.sdk, self.abis, self.options = mode, sdk, abis, list(options)
        # Not under pytest's tmp_path: other uids need access, and a socket path must be short.
        self.root = make_directory(Path(tempfile.mkdtemp(prefix="patchd-")), 0o755)
        self.socket = self.root / "dev/socket/patchd"
        self.store = self.root / "data/misc/patchd"
        self.trusted_keys = make_directory(self.root / "system/etc/patchd", 0o755) / "trusted_keys"
        self.installed, self.users, self.processes = {}, [], []
        self.daemon, self.stderr = None, self.root / "patchd.log"
        self._serial = 0
        make_directory(self.socket.parent, 0o755, SYSTEM)
        for directory in ("data/app", "data/system", "data/user", "data/user_de"):
            make_directory(self.root / directory, 0o771, SYSTEM)
        make_directory(self.store, 0o700, self.daemon_uid)
        self.add_user(0)
        self.write_packages()

    def __enter__(self):
        return self

    def __exit__(self, *failure):
        try:
            for process in self.processes:
                process.kill()
            self.stop()
        finally:
            if self.echo_log and self.stderr.exists():
                print(self.stderr.read_text(errors="replace")[-20000:])
            run("rm", "-rf", self.root)

    @property
    def daemon_uid(self):
        return 0 if self.mode == "direct" else SYSTEM

    def share_file(self, path):
        """Returns a copy of `path` that any uid can read and execute."""
        self._serial += 1
        copy = make_directory(self.root / f"shared/{self._serial}", 0o755) / Path(path).name
        shutil.copyfile(path, copy)
        copy.chmod(0o755)
        return copy

    def install_program(self, name):
        """Returns a copy of the program `name`, since other uids may lack access to the build
        directory."""
        copy = self.root / name
        if not copy.exists():
            shutil.copy(get_program_path(name), copy)
        return copy

    # Android's operations.

    def replace_file(self, path, text, mode=0o644, group=0):
        temporary = path.with_name(path.name + ".tmp")
        temporary.write_bytes(text if isinstance(text, bytes) else text.encode())
        os.chown(temporary, 0, group)
        temporary.chmod(mode)
        temporary.rename(path)

    def trust(self, *publishers, patterns="*"):
        self.replace_file(self.trusted_keys,
                          "".join(f"{each.public_key} {patterns}\n" for each in publishers))

    def write_packages(self):
        lines = ["android 1000 0 /data/system platform:privapp none\n"]
        for app in self.installed.values():
            later = f" 0 {app.version_code} 0 @null" if self.sdk >= 29 else ""
            lines.append(f"{app.package} {app.app_id} 0 /{app.volume}/user/0/{app.package} "
                         f"{app.seinfo} none{later}\n")
        self.replace_file(self.root / "data/system/packages.list", "".join(lines), 0o640,
                          PACKAGE_INFO)

    def get_data_dir(self, app, user=0, storage="user"):
        return self.root / app.volume / storage / str(user) / app.package

    def make_data_dirs(self, app, user=0, storages=("user", "user_de")):
        for storage in storages:
            make_directory(self.get_data_dir(app, user, storage).parent, 0o771, SYSTEM)
            make_directory(self.get_data_dir(app, user, storage), 0o700, app.get_uid(user))

    def add_user(self, user):
        self.users.append(user)
        for storage in ("user", "user_de"):
            make_directory(self.root / "data" / storage / str(user), 0o771, SYSTEM)
        for app in self.installed.values():
            self.make_data_dirs(app, user)

    def _remove_code(self, app):
        directory = app.apks[0].parent
        if "~~" in directory.parent.name:
            directory = directory.parent
        if directory.parent.name == "app" and directory.parent.parent != self.root / "system":
            shutil.rmtree(directory)

    def install(self, source, package=None, version_code=None, app_id=None, directory=None,
                **listing):
        """Installs or updates `source`: a sample App, an APK, or a directory of APKs with a
        base.apk.

        A `directory` such as system/app/Sample makes it a preinstalled app.
        """
        package = package or source.package
        if version_code is None:
            version_code = getattr(source, "version_code", 0)
        old = self.installed.get(package)
        self._serial += 1
        parent = f"~~{self._serial}==/" if self.sdk >= 30 else ""
        volume = listing.get("volume", "data")
        code = self.root / (directory or f"{volume}/app/{parent}{package}-x-{self._serial}==")
        base = make_directory(code, 0o755) / (f"{code.name}.apk" if directory else "base.apk")
        if hasattr(source, "write_splits"):
            source.write(base)
        elif Path(source).is_dir():
            shutil.copytree(source, code, dirs_exist_ok=True)
        else:
            shutil.copyfile(source, base)
        apks = [base] + sorted(set(code.glob("*.apk")) - {base})
        code.chmod(0o755)
        for apk in apks:
            apk.chmod(0o644)
        app_id = app_id or (old.app_id if old else 10100 + self._serial)
        app = self.installed[package] = InstalledApp(package, app_id, version_code, apks, **listing)
        for user in self.users:
            self.make_data_dirs(app, user)
        self.write_packages()
        if old:
            self._remove_code(old)
        return app

    def uninstall(self, app):
        self.wait_until_idle()
        del self.installed[app.package]
        for user in self.users:
            for storage in ("user", "user_de"):
                shutil.rmtree(self.get_data_dir(app, user, storage))
        self.write_packages()
        self._remove_code(app)

    # The daemon.

    def get_command(self):
        return [self.install_program("patchd"), "--sysroot", self.root, "--mode", self.mode,
                "--sdk", str(self.sdk), "--abis", self.abis, *self.options]

    def start(self, prefix=(), wait=True, **options):
        """`prefix` is a command to run the daemon under."""
        with self.stderr.open("ab") as log:
            self.daemon = subprocess.Popen([*prefix, *self.get_command()], stdin=subprocess.DEVNULL,
                                           stderr=log, **get_uid_options(self.daemon_uid,
                                                                         [PACKAGE_INFO]), **options)
        if wait:
            wait_until(self._is_serving, "the daemon's socket")
        return self

    def _is_serving(self):
        assert self.daemon.poll() is None, self.stderr.read_text()
        with socket.socket(socket.AF_UNIX) as probe:
            if probe.connect_ex(str(self.socket)):
                return False
            # A running daemon answers an empty frame with an error.
            probe.sendall(bytes(4))
            return probe.recv(1)

    def stop(self, stop_signal=signal.SIGTERM):
        if not self.daemon:
            return
        daemon, self.daemon = self.daemon, None
        daemon.send_signal(signal.SIGCONT)
        daemon.send_signal(stop_signal)
        status = daemon.wait(TIMEOUT_SECONDS)
        output = self.stderr.read_text(errors="replace")
        assert status == (0 if stop_signal == signal.SIGTERM else -stop_signal), output
        assert "Sanitizer" not in output and "runtime error" not in output, output

    def wait_until_idle(self):
        """Waits until no worker runs. The daemon rechecks a directory after it changes, so a test
        that modifies the directory calls this first to avoid racing with the repair."""
        def is_resting():
            children = Path(f"/proc/{self.daemon.pid}/task/{self.daemon.pid}/children")
            return not any(time.sleep(0.005) or children.read_text() for _ in range(30))
        wait_until(lambda: not self.daemon or is_resting(), "the workers to finish")

    def restart(self, stop_signal=signal.SIGTERM):
        self.stop(stop_signal)
        self.start()

    # Operator commands.

    def run_ctl(self, *arguments, check=True, uid=0):
        return run(self.install_program("patchctl"), *arguments, "--socket", self.socket,
                   check=check, uid=uid)

    def push(self, path, *options, check=True, uid=0):
        return self.run_ctl("push", self.share_file(path) if uid else path, *options, check=check,
                            uid=uid)

    def get_status(self, *package, uid=0):
        return json.loads(self.run_ctl("status", *package, "--json", uid=uid).stdout)["patches"]

    def get_row(self, number, user=0, package=None):
        """Returns the status row of patch `number` that applies to `user`, or None."""
        rows = self.get_status(*[package] if package else [])
        return next((row for row in rows
                     if row["number"] == number and row["user"] in (user, None)), None)

    def get_state(self, number, user=0, package=None):
        return (self.get_row(number, user, package) or {}).get("state")

    def wait_for_state(self, number, state, user=0, package=None):
        wait_until(lambda: self.get_state(number, user, package) == state,
                   f"patch {number}: {state}")

    def get_log(self, *package, uid=0):
        return self.run_ctl("log", *package, uid=uid).stdout

    def list_patch_dirs(self, app, user=0, storage="user"):
        return sorted((self.get_data_dir(app, user, storage) / "tinker").glob("patch-*"))

    # App processes.

    def spawn(self, app, user=0, env=None):
        """Returns an app process that has not called libpatchd yet."""
        self.processes.append(AppProcess(self, app, user, env))
        return self.processes[-1]

    def launch(self, app, user=0, flags=0, timeout_ms=TIMEOUT_SECONDS * 1000):
        """Returns an app process that has called patchd_start."""
        return self.spawn(app, user).start(flags, timeout_ms)

    def run_app(self, app, user=0, **options):
        """Starts the app, confirms the start, and kills it. Returns the loaded patch number, or
        0."""
        process = self.launch(app, user, **options)
        process.report(CONFIRMED)
        process.kill()
        return process.number


class AppProcess:
    """tests/e2e/app.c under the app's uid."""

    def __init__(self, device, app, user, env):
        self.process = subprocess.Popen(
            [device.install_program("app"), device.socket, app.package,
             device.get_data_dir(app, user),
             device.get_data_dir(app, user, "user_de"), *app.apks],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=env,
            **get_uid_options(app.get_uid(user)))

    def send(self, *words):
        print(*words, file=self.process.stdin, flush=True)

    def receive(self):
        line = self.process.stdout.readline()
        assert line, "the app died"
        return line.rstrip("\n").split("\t")

    def call(self, *words):
        self.send(*words)
        return self.receive()

    def start(self, flags, timeout_ms):
        code, self.note, elapsed, number, directory, *files = self.call("start", flags, timeout_ms)
        self.code, self.microseconds, self.number = int(code), int(elapsed), int(number)
        self.directory, self.files = Path(directory), [Path(each) for each in files]
        return self

    def report(self, outcome, *reason):
        assert self.call("report", outcome, *reason) == ["0", ""]

    def crash(self):
        """Makes the process abort without reporting an outcome."""
        self.send("crash")
        assert self.process.wait(TIMEOUT_SECONDS) == -signal.SIGABRT

    def kill(self):
        self.process.kill()
        self.process.communicate()
