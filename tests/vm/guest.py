"""A Linux machine in qemu, without a network, that runs shell commands."""
import os
import select
import shutil
import subprocess
import time
from pathlib import Path

from support.cache import CACHE

GUEST_FILES = CACHE / "guest"
TOOLS = ["runas", "listen", "execute", "logd", "chcon", "labels", "load", "nosync", "dieatsync"]
TIMEOUT_SECONDS = 90


class GuestStopped(Exception):
    pass


class Guest:
    def __init__(self, root, *hardware):
        """Boots with the files under `root`, plus a shell and the tools. `hardware` is extra qemu
        arguments."""
        root.chmod(0o755)
        (root / "bin").mkdir()
        shutil.copy(GUEST_FILES / "busybox", root / "bin")
        (root / "bin/sh").symlink_to("busybox")
        shutil.copytree(GUEST_FILES / "modules", root / "lib/modules")
        shutil.copy(Path(__file__).with_name("init"), root)
        shutil.copy(Path(os.environ["PATCHD_BUILD"], "tests/vm/tool"), root / "bin")
        for name in TOOLS:
            (root / "bin" / name).symlink_to("tool")
        image = root.with_suffix(".cpio")
        with image.open("wb") as out:
            subprocess.run("find . | cpio --quiet -o -H newc", shell=True, cwd=root, stdout=out,
                           check=True)
        self.console = root.with_suffix(".console")
        self.qemu = subprocess.Popen([
            "qemu-system-x86_64", "-accel", "tcg", "-cpu", "qemu64,+rdrand", "-m", "512",
            "-nodefaults", "-nic", "none",
            "-display", "none", "-no-reboot", "-serial", f"file:{self.console}", "-serial", "stdio",
            "-kernel", GUEST_FILES / "kernel", "-initrd", image, *hardware,
            "-append", "console=ttyS0 quiet panic=-1 lsm=selinux log_buf_len=4M mitigations=off "
                       "cryptomgr.notests norandmaps init_on_alloc=0 no_timer_check "
                       "hung_task_panic=1 sysctl.kernel.hung_task_timeout_secs=30",
        ], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
        self._read_reply()

    def close(self):
        self.qemu.kill()
        self.qemu.communicate()

    def _read_reply(self):
        output = b""
        while b"@status" not in output or not output.endswith(b"\n"):
            ready, _, _ = select.select([self.qemu.stdout], [], [], TIMEOUT_SECONDS)
            more = ready and self.qemu.stdout.read(65536)
            if not more:
                self.qemu.kill()  # or each later test would also time out
                raise GuestStopped(f"after {output!r}\n{self.console.read_text()}")
            output += more
        text, _, status = output.decode(errors="replace").rpartition("@status")
        return int(status), text.strip()

    def try_run(self, command):
        """Returns the exit status and the output of `command`."""
        self.qemu.stdin.write(" ".join(command.splitlines()).encode() + b"\n")
        return self._read_reply()

    def run(self, command):
        status, text = self.try_run(command)
        assert status == 0, f"{command}\n{text}"
        return text

    def start(self, command, output="/dev/null"):
        """Runs a program in the background, and returns the id of its process group."""
        return int(self.run(f"setsid {command} >{output} 2>&1 & echo $!"))

    def wait_for(self, command):
        """Repeats the command until it succeeds, and returns its output."""
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while time.monotonic() < deadline:
            status, text = self.try_run(command)
            if status == 0:
                return text
            time.sleep(0.2)
        return self.run(command)
