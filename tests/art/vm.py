"""Android 10's real ART on this host: an interpreter with libcore, and no framework.

It has no JIT, dex2oat, linker namespaces, lambdas, MessageDigest or DecimalFormat.
A suite that uses it installs tests/art/packages.
"""

import functools
import hashlib
import shutil
import subprocess
import tempfile
import zipfile
from pathlib import Path

from support.cache import CACHE
from support.java import ANDROID_RELEASE, compile_java

RECIPE = Path(__file__).parent / "runtime"


@functools.cache
def build_runtime():
    """Returns the directory with runtime/, dx.jar and android.jar (API 23), built on first use."""
    recipe = b"".join(path.read_bytes() for path in sorted(RECIPE.rglob("*")) if path.is_file())
    tools_directory = CACHE / f"art-{hashlib.sha256(recipe).hexdigest()[:12]}"
    subprocess.run([RECIPE / "build", tools_directory], check=True)
    return tools_directory


def compile_for_art(sources, output_directory, class_path=()):
    return compile_java(sources, output_directory, class_path, ANDROID_RELEASE)


def run_dx(*inputs):
    """Returns the bytes of one dex file with the classes in `inputs` (directories and jars)."""
    with tempfile.NamedTemporaryFile(suffix=".dex") as output:
        subprocess.run(
            ["java", "-XX:TieredStopAtLevel=1", "-cp", build_runtime() / "dx.jar",
             "com.android.dx.command.Main", "--dex", "--min-sdk-version=26",
             f"--output={output.name}", *inputs], check=True)
        return Path(output.name).read_bytes()


def write_jar(path, dex):
    entry = zipfile.ZipInfo("classes.dex")
    entry.extra = bytes(7)  # aligns the dex, so that ART maps it
    with zipfile.ZipFile(path, "w") as jar:
        jar.writestr(entry, dex)
    return path


class Art:
    """A copy of the runtime in `directory`, since app uids may lack access to the cache."""

    def __init__(self, directory):
        self.tools_directory = Path(directory)
        shutil.copytree(build_runtime() / "runtime", self.tools_directory, symlinks=True)
        write_jar(self.tools_directory / "core.jar",
                  (self.tools_directory / "core.dex").read_bytes())
        (self.tools_directory / "dalvik-cache/x86_64").mkdir(parents=True)

    def get_command(self, *arguments, boot=(), library_path=()):
        """Returns the argv for `dalvikvm ARGUMENTS`, such as ("-cp", jar, "Main").

        `boot` adds jars to the boot class path, and `library_path` directories to the linker's
        path. An uncaught exception exits the VM with status 1, and is not printed.
        """
        roots = ("ANDROID_DATA", "ANDROID_ROOT", "ANDROID_RUNTIME_ROOT", "ANDROID_TZDATA_ROOT")
        return [
            "env", *(f"{root}={self.tools_directory}" for root in roots), "ANDROID_LOG_TAGS=*:i",
            "LD_LIBRARY_PATH=" + ":".join(map(str, [self.tools_directory / "lib", *library_path])),
            "LD_PRELOAD=libsigchain.so:libnativehelper.so", str(self.tools_directory / "dalvikvm"),
            "-Xbootclasspath:" + ":".join(map(str, [self.tools_directory / "core.jar", *boot])),
            f"-Ximage:{self.tools_directory}/none.art", "-Xnoimage-dex2oat", "-Xusejit:false",
            *map(str, arguments)]
