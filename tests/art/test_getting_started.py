"""Runs the shell blocks of docs/getting-started.md in order, against the real daemon and ART.

Blocks run as written, except those that need an NDK or Android, which Walkthrough simulates.
A trailing comment in a block is text that the block must print.
"""
import os
import re
import shlex
from pathlib import Path

from art.app_runtime import get_jni_library
from support.device import Device, get_program_path, run

ROOT = Path(__file__).parents[2]
PACKAGE = "com.example.hello"
BUILD_DISTRIBUTION = '"$PATCHD/dev" dist --config config --ndk "$NDK"'
INSTALL_APP = "adb install app.apk"
START_APP = (f"adb shell am start -S -W -n {PACKAGE}/android.app.Activity\n"
             "adb logcat -d -s System.out")
COMMENT_PATTERN = re.compile(r" +# (.*)")


class Walkthrough:
    def __init__(self, runtime, device, directory):
        self.runtime, self.device, self.directory = runtime, device, directory
        self.app = None
        # There is no adb here, so the device commands get the daemon's socket.
        wrapper = directory / "bin/patchctl"
        wrapper.parent.mkdir()
        wrapper.write_text(f"""#!/bin/sh
            case $1 in keygen | pack) ;; *) set -- "$@" --socket {shlex.quote(str(device.socket))}
            esac
            exec {shlex.quote(str(get_program_path("patchctl")))} "$@"
        """)
        wrapper.chmod(0o755)
        self.environment = {**os.environ, "PATCHD": str(directory / "patchd"),
                            "PATH": f"{wrapper.parent}:{os.environ['PATH']}"}

    def build_distribution(self):
        """Builds the AAR with the host's JNI library, and starts a daemon with the page's keys."""
        run(ROOT / "client/android/dist", self.directory / "patchd/build/dist",
            os.environ["PATCHD_PROTOBUF_C"], f"x86_64={get_jni_library()}")
        self.device.replace_file(self.device.trusted_keys,
                                 (self.directory / "config/trusted_keys").read_text())
        self.device.start()

    def install_app(self):
        self.app = self.device.install(self.directory / "app.apk", PACKAGE, 1)

    def start_app(self):
        """Returns the app's first line of output, after a patched start has been confirmed."""
        process = self.runtime.start(self.device, self.app, {"app.class": f"{PACKAGE}.App"})
        assert process.answers, process.log
        if self.device.get_state(1) not in (None, "revoked"):
            self.device.wait_for_state(1, "confirmed")
        process.kill()
        return process.answers

    def run_block(self, block):
        """Returns the block's standard output."""
        simulations = {BUILD_DISTRIBUTION: self.build_distribution, INSTALL_APP: self.install_app,
                       START_APP: self.start_app}
        if simulate := simulations.get(COMMENT_PATTERN.sub("", block).strip()):
            return simulate()
        assert not re.search(r'^(adb |"\$PATCHD/dev")', block, re.MULTILINE), "not simulated"
        return run("sh", "-ec", block, cwd=self.directory, env=self.environment).stdout


def test_getting_started(runtime, tmp_path):
    page = (ROOT / "docs/getting-started.md").read_text()
    verified_outputs = []
    with Device("direct", sdk=29) as device:
        walkthrough = Walkthrough(runtime, device, tmp_path)
        for block in re.findall(r"```sh\n(.*?)```", page, re.DOTALL):
            output = walkthrough.run_block(block)
            for expected in COMMENT_PATTERN.findall(block):
                assert expected in output, block
                verified_outputs.append(expected)
    assert verified_outputs == ["6 x 7 = 13", "staged", "6 x 7 = 42", "confirmed", "revoked",
                                "6 x 7 = 13"]
