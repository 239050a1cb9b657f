"""The JDK and Maven, as the suites run them."""
import hashlib
import os
import shutil
import zipfile
from pathlib import Path

from support.cache import build_cached
from support.device import run

# Compiler options, for javac and cc alike.
WERROR = ["-Werror"] if os.environ["PATCHD_WERROR"] == "true" else []
# JVM options for a process that exits within seconds.
SHORT_LIVED = ("-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData")
HOST_RELEASE, ANDROID_RELEASE = 25, 8


def get_java_home():
    return Path(shutil.which("javac")).resolve().parents[1]


def join_paths(paths):
    return ":".join(map(str, paths))


def compile_java(sources, output_directory, class_path=(), release=HOST_RELEASE):
    Path(output_directory).mkdir(parents=True, exist_ok=True)
    # The disabled categories report on third-party jars, and that release 8 is obsolete.
    run("javac", *(f"-J{option}" for option in SHORT_LIVED), "--release", release, "-proc:none",
        "-Xlint:all,-classfile,-path,-options", *WERROR,
        "-cp", join_paths([output_directory, *class_path]), "-d", output_directory, *sources)
    return output_directory


def run_maven(*arguments):
    run("mvn", "--quiet", "--batch-mode", *arguments)


def copy_dependencies(pom, output_directory, *options):
    """Copies the dependencies of `pom`, and extracts the classes of each AAR into a jar."""
    run_maven("--file", pom, *options, "dependency:copy-dependencies",
              f"-DoutputDirectory={output_directory}")
    for aar in list(output_directory.glob("*.aar")):
        aar.with_suffix(".jar").write_bytes(zipfile.Path(aar, "classes.jar").read_bytes())


def fetch_dependencies(name, pom):
    """Returns a cached directory with the dependencies of `pom`, keyed by its contents."""
    key = hashlib.sha256(pom.read_bytes()).hexdigest()[:12]
    return build_cached(f"{name}-{key}", lambda path: copy_dependencies(pom, path))
