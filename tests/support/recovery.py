"""Shared by the fault and power suites: the files to push, and the assertions that an app's patch
is complete and that no stale files remain."""
import functools
import hashlib
import random
import re
from contextlib import suppress

from support import wire
from support.device import STAGE_ONLY
from support.sample import NEW, OLD, read_entries, write_entries

LOADERS = ("patchd", "tinker")
TINKER_STATES = ("patch_meta.info", "patch.info")
NUMBERS = (1, 2, 3)
# Its payload arrives in two chunks.
LARGE_PATCH = 2


class PatchSet:
    """Patches and revoke commands for the sample app, for one loader."""

    def __init__(self, publisher, loader):
        self.publisher, self.loader = publisher, loader

    @functools.cache
    def get_fixed_entries(self, number):
        """Returns the entries of the fixed APK of patch `number`."""
        noise = random.Random(1).randbytes(wire.CHUNK if number == LARGE_PATCH else 1)
        app = NEW.copy_with(answer=number, native_answer=number, entries={"assets/noise": noise})
        return read_entries(app.write(self.publisher.directory / "fixed.apk"))

    @functools.cache
    def build_tinker_patch(self, number):
        """Returns a Tinker patch with a complete dex and library, which needs no Tinker builder."""
        names = ("classes2.dex", "lib/x86_64/libsample.so", "assets/noise")
        entries = {name: self.get_fixed_entries(number)[name] for name in names}
        dex, library, _ = (hashlib.md5(contents).hexdigest() for contents in entries.values())
        return write_entries(self.publisher.directory / f"carrier-{number}.apk", {
            "assets/package_meta.txt": "",
            "assets/dex_meta.txt": f"classes2.dex,,{dex},{dex},0,0,1,raw\n",
            "assets/so_meta.txt": f"libsample.so,lib/x86_64,{library},0,0\n", **entries})

    @functools.cache
    def get_signed_file(self, kind, number):
        if kind == "revoke":
            return self.publisher.sign_command(kind, "--package", OLD.package, "--number", number)
        if self.loader == "tinker":
            return self.publisher.pack(OLD, None, number, "--tinker",
                                       self.build_tinker_patch(number), "--force")
        fixed = write_entries(self.publisher.directory / "fixed.apk",
                              self.get_fixed_entries(number))
        return self.publisher.pack(OLD, fixed, number)


class AppUnderTest:
    """The sample app on a device whose daemon may be stopped, or be killed at any time."""

    def __init__(self, device, patch_set):
        self.device, self.patch_set = device, patch_set
        device.trust(patch_set.publisher)
        self.app = device.install(OLD)
        self.tinker = device.get_data_dir(self.app) / "tinker"
        self.flags = STAGE_ONLY if patch_set.loader == "tinker" else 0
        # The app's standard input for one confirmed start.
        self.calls = f"start {self.flags} 60000\nreport 1\n"

    def push(self, kind, number):
        """Returns whether the daemon acknowledged the push."""
        with suppress(EOFError, OSError), wire.Client(self.device.socket) as client:
            return client.push(self.patch_set.get_signed_file(kind, number).read_bytes()).HasField(
                "pushed")
        return False

    def wait_for_workers(self):
        """Sends a no-op unblock, whose reply arrives only when the workers have finished. Returns
        {patch number: state}, or None if the daemon is unreachable."""
        with suppress(EOFError, OSError), wire.Client(self.device.socket) as client:
            for _ in range(2):
                reply = client.call(
                    control={"package": self.app.package, "action": "ACTION_UNBLOCK"})
            return {row.number: wire.protocol_pb.State.Name(row.state)
                    for row in reply.status.patches}
        return None

    def run_app(self, env=None):
        """Runs one confirmed start, and tolerates the death of the process."""
        self.device.spawn(self.app, env=env)
        self.device.processes.pop().process.communicate(self.calls)

    def start(self):
        """Returns the set of patch numbers that a cold start loads (0 for none), and verifies their
        files. There can be two, since each release of Tinker's loader reads its own state file."""
        process = self.device.launch(self.app, flags=self.flags)
        assert process.code == 0, process.note
        if process.number:
            dex, resources, library = process.files
            self._assert_code(process.number, dex.read_bytes(), library)
            expected = self.patch_set.get_fixed_entries(process.number)
            assert read_entries(resources)["resources.arsc"] == expected["resources.arsc"]
        process.call("close")
        self.device.processes.pop().kill()
        return set(map(self._read_offered_patch, TINKER_STATES)) if self.flags else {process.number}

    def _assert_code(self, number, dex, library):
        expected = self.patch_set.get_fixed_entries(number)
        assert dex == expected["classes2.dex"]
        assert library.read_bytes() == expected["lib/x86_64/libsample.so"]

    def _read_offered_patch(self, state):
        if not (self.tinker / state).exists():
            return 0
        version = re.search("^new=(.{32})$", (self.tinker / state).read_text(), re.M)[1]
        directory = self.tinker / f"patch-{version[:8]}"
        tinker_patch = (directory / f"{directory.name}.apk").read_bytes()
        [number] = [each for each in NUMBERS
                    if self.patch_set.build_tinker_patch(each).read_bytes() == tinker_patch]
        self._assert_code(number, read_entries(directory / "dex/tinker_classN.apk")["classes2.dex"],
                          directory / "lib/lib/x86_64/libsample.so")
        return number

    def assert_no_leftovers(self, running):
        self.wait_for_workers()
        patches = [path.name for path in self.device.list_patch_dirs(self.app)]
        expected = {"patchd.record", "patchd.health", "patchd.starts", *patches}
        if self.flags:
            expected |= {"patchd.tinker", "info.lock", *(f"patchd.{name}" for name in patches)}
            expected |= set(TINKER_STATES if running else ())
        if not running:
            expected.remove("patchd.record")
        assert {path.name for path in self.tinker.iterdir()} - {"patchd.checked"} == expected
        assert len(patches) <= min(running, 1 if self.flags else 2)
        cached = [path.name for path in (self.device.store / "cache").glob("*/*")]
        assert cached == ([str(running)] if running and self.device.mode == "handoff" else [])
        assert {path.name for path in self.device.store.iterdir()} <= {
            "cache", "device_secret", "orders", "patchd.db", "patchd.db-shm", "patchd.db-wal"}
