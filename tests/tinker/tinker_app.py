"""The sample app as a Tinker app, its fixes, and a device that runs it."""
import dataclasses
import hashlib
import io
import os
import random
import zipfile
import zlib
from pathlib import Path

from support import sample
from support.device import run, wait_until

TINKER_ID = "release-1"
STATE_FILES = ("patch_meta.info", "patch.info")
# Result codes of Tinker's loader.
LOADED, NO_DIRECTORY, NO_STATE, NO_VERSION, PACKAGE_REJECTED, SAFE_MODE = 0, -2, -3, -5, -8, -25

# The builder strips the loader's classes from each dex, and its test.dex brings this one back.
LOADER_CLASS = """.class public Lcom/tencent/tinker/loader/TinkerTestDexLoad;
.super Ljava/lang/Object;
.field public static isPatch:Z
"""
LARGE = random.Random(1).randbytes(150 << 10)


def build_dex(*classes, answer=0):
    return b"dex\n035" + sample.assemble_dex(*classes, answer=answer)[7:]


def format_answer_class(name, answer):
    return build_dex(sample.ANSWER.replace("Answer;", f"{name};"), answer=answer)


def build_jar(contents):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr(zipfile.ZipInfo("classes.dex"), contents, zipfile.ZIP_DEFLATED)
    return packed.getvalue()


def create_app_with_id(tinker_id):
    return f'<meta-data android:name="TINKER_ID" android:value="{tinker_id}"/>'


def change_entries(app, entries, **fields):
    return app.copy_with(entries={**app.entries, **entries}, **fields)


OLD = sample.App(in_application=create_app_with_id(TINKER_ID), abis=("x86_64", "arm64-v8a"),
                 entries={
    "classes.dex": build_dex(sample.MAIN, LOADER_CLASS),
    "classes2.dex": format_answer_class("Answer", 41),
    "classes3.dex": format_answer_class("Unchanged", 3),
    "assets/nested.jar": build_jar(format_answer_class("Nested", 1)),
    "assets/loose.dex": format_answer_class("Loose", 1),
    "assets/large.bin": LARGE,
    "assets/kept.txt": "Stays as it is.\n",
    "assets/deleted.txt": "Goes away.\n",
})
# Has every kind of change that a Tinker patch can hold.
NEW = change_entries(OLD, {
    "classes2.dex": format_answer_class("Answer", 42),
    "classes4.dex": format_answer_class("Added", 4),
    "assets/added.jar": build_jar(format_answer_class("NestedAdded", 2)),
    "assets/loose.dex": format_answer_class("Loose", 2),
    "assets/large.bin": LARGE[:9000] + b"inserted" + LARGE[9100:],
    "assets/notice.txt": "A corrected asset.\n",
    "assets/deleted.txt": None,
    "assets/added.txt": "Comes with the fix.\n",
    "assets/added.png": "Must not be compressed.\n",
    "lib/x86_64/libadded.so": sample.compile_library(7),
}, greeting="Hello", native_answer=42)
NEWER = change_entries(OLD, {"classes2.dex": format_answer_class("Answer", 43)})


def compute_md5(contents):
    return hashlib.md5(contents).hexdigest()


def edit_patch(patch, path, change):
    """Writes a copy of `patch` after `change` has modified its dict of entries. Does not re-sign
    it."""
    entries = sample.read_entries(patch)
    change(entries)
    return sample.write_entries(path, entries)


def unsign(entries):
    entries.update({name: None for name in entries if name.startswith("META-INF/")})


def format_diff_line(name, directory, old, md5):
    """Returns a dex_meta.txt line for a diff. The diff's own MD5 and the new CRC are never
    compared."""
    return f"{name},{directory},{md5},{md5},{md5},{zlib.crc32(old)},1,raw\n"


@dataclasses.dataclass
class Fix:
    patch: Path
    bundle: Path

    @property
    def version(self):
        return compute_md5(self.patch.read_bytes())


class TinkerDevice:
    """A running Device with the app installed."""

    def __init__(self, device, upstream, base, loader_classes):
        self.device, self.upstream, self.loader_classes = device, upstream, loader_classes
        self.app = device.install(base, OLD.package, OLD.version_code)
        self.tinker = device.get_data_dir(self.app) / "tinker"

    def get_directory(self, fix):
        return self.tinker / f"patch-{fix.version[:8]}"

    def start(self, process="", **settings):
        """Starts the app through Tinker's loader. In handoff mode, calls libpatchd first."""
        handoff = self.device.mode == "handoff"
        if handoff:
            library = self.device.share_file(
                Path(os.environ["PATCHD_BUILD"]).parent / "release/client/android/libpatchd_jni.so")
            settings |= {"patchd.socket": self.device.socket, "java.library.path": library.parent}
        self.output = self.upstream.start(
            self.app.get_uid(), [self.loader_classes], handoff=handoff, sdk=self.device.sdk,
            package=self.app.package, process=self.app.package + process, apk=self.app.apks[0],
            data=self.tinker.parent, **{"TINKER_ID": TINKER_ID, **settings})
        return int(self.output["result"][0])

    def start_and_get_directory(self, process="", **settings):
        """Starts the app, and returns the patch directory that it loaded code from, or None."""
        result = self.start(process, **settings)
        assert result in (LOADED, NO_DIRECTORY, NO_STATE, NO_VERSION)
        return Path(self.output["code"][0]).parent.parent if result == LOADED else None

    def run_as_app(self, script):
        run("sh", "-ec", script, uid=self.app.get_uid(), cwd=self.tinker)

    def read_state(self, name):
        """Returns the properties in the state file `name`, or None."""
        try:
            lines = (self.tinker / name).read_text().splitlines()
        except FileNotFoundError:
            return None
        return dict(line.split("=", 1) for line in lines if not line.startswith("#"))

    def wait_for_versions(self, old, new):
        def read_versions():
            states = [self.read_state(name) or {} for name in STATE_FILES]
            return {(state.get("old"), state.get("new")) for state in states}
        wait_until(lambda: read_versions() == {(old, new)}, f"old={old} new={new} under both names")
