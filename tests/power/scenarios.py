"""The steps that run while disk writes are logged, and the state that is durable after each."""
from dataclasses import dataclass, field
from typing import NamedTuple

from disks import MARK

from support.device import PACKAGE_INFO


class Step(NamedTuple):
    kind: str
    number: int = 0  # the patch number to push or revoke
    # If set, the daemon is killed just before it syncs, and the push is repeated after a restart.
    # The new daemon finds the data in the page cache, and must not treat it as durable.
    interrupted: bool = False


BOOT, START, STOP = Step("boot"), Step("start"), Step("stop")
INITIAL_STEPS = [BOOT, Step("patch", 1), START]
# In each scenario, patch 1 is garbage-collected and finally rebuilt from the store.
SCENARIOS = {
    "patchd": [*INITIAL_STEPS, Step("patch", 2), START, Step("patch", 3, True), START,
               Step("revoke", 3, True), START, Step("revoke", 2), START, STOP],
    "tinker": [*INITIAL_STEPS, Step("patch", 3), START, Step("revoke", 3), START],
}


@dataclass
class DurableState:
    patches: set = field(default_factory=set)
    revoked: set = field(default_factory=set)
    staged: int = 0  # the patch that the app loads without the daemon

    @property
    def expected(self):
        return max(self.patches - self.revoked, default=0)


def get_durable_state(steps, mode):
    durable_state = DurableState()
    for step in steps:
        if step.number:
            (durable_state.patches if step.kind == "patch"
             else durable_state.revoked).add(step.number)
        if mode == "direct" or step == START:
            durable_state.staged = durable_state.expected
    return durable_state


class ScenarioRunner:
    """Runs steps in the guest. `unsynced` ("daemon" or "app") makes that program's syncs no-ops."""

    def __init__(self, machine, tested_app, unsynced=None):
        self.machine, self.guest, self.tested_app = machine, machine.guest, tested_app
        self.daemon = None
        device, app = tested_app.device, tested_app.app
        self.patchctl = f"{device.install_program('patchctl')} {{}} --socket {device.socket}"
        (device.root / "calls").write_text(tested_app.calls)

        def format_command(name, uid, *words):
            return " ".join(["/bin/nosync"] * (name == unsynced) + [
                f"/bin/runas kernel {uid} {uid},{PACKAGE_INFO}", *map(str, words)])
        self.serve = format_command("daemon", device.daemon_uid, *device.get_command())
        self.start_app = format_command(
            "app", app.get_uid(), device.install_program("app"), device.socket, app.package,
            device.get_data_dir(app), device.get_data_dir(app, storage="user_de"), *app.apks,
            f"<{device.root}/calls")

    def run_steps(self, steps, file_system):
        """Writes a marker when each step is acknowledged. Clients have a higher scheduling priority
        than the daemon, so that the marker precedes the daemon's next write."""
        self.guest.run("echo 0 >/proc/sys/kernel/sched_autogroup_enabled; renice -20 -p $$")
        commands = list(map(self._format_command, steps))
        with self.machine.record_writes(file_system, self.tested_app.device.root):
            try:
                for step, command in zip(steps, commands):
                    if step.interrupted:
                        self._boot("/bin/dieatsync /armed")
                        self.guest.run(f"touch /armed && ! {command} && test ! -e /armed")
                    if step.interrupted or step == BOOT:
                        self._boot()
                    if step == STOP:
                        self._stop("TERM")
                    self.guest.run(f"{command} && {MARK}")
            finally:
                self._stop("KILL")

    def _format_command(self, step):
        if not step.number:
            return self.start_app if step == START else "true"
        file = self.tested_app.device.share_file(
            self.tested_app.patch_set.get_signed_file(step.kind, step.number))
        return self.patchctl.format(f"push {file}")

    def _boot(self, wrapper=""):
        self._stop("KILL")
        self.daemon = self.guest.start(f"sh -c 'renice 19 -p $$; exec {wrapper} {self.serve}'")
        # A no-op whose reply arrives only when the daemon is idle.
        self.guest.wait_for(self.patchctl.format(f"unblock {self.tested_app.app.package}"))

    def _stop(self, signal):
        if self.daemon:
            self.guest.try_run(f"kill -{signal} -{self.daemon}")
            # Waits as init does: any thread, or a worker before its exec, may still hold the
            # socket.
            self.guest.wait_for("! cat /proc/[0-9]*/task/*/stat |"
                                f"grep ') [^Z] [0-9]* {self.daemon} '")
            self.daemon = None
