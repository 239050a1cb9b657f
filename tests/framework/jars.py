"""Robolectric and Android's classes, from Maven into the cache."""
from pathlib import Path

from support.cache import CACHE, build_cached
from support.java import fetch_dependencies, run_maven

POM = Path(__file__).with_name("pom.xml")
ANDROID_JARS = CACHE / "android-all-instrumented"
# The android-all builds that pom.xml's Robolectric version requires, by API level.
RELEASES = {
    26: "8.0.0_r4-robolectric-r1", 27: "8.1.0-robolectric-4611349", 28: "9-robolectric-4913185-2",
    29: "10-robolectric-5803371", 30: "11-robolectric-6757853", 31: "12-robolectric-7732740",
    32: "12.1-robolectric-8229987", 33: "13-robolectric-9030017", 34: "14-robolectric-10818077",
    35: "15-robolectric-14663667-2", 36: "16-robolectric-13921718-2",
    37: "17-robolectric-16653203"}


def fetch_android_jar(level):
    version = f"{RELEASES[level]}-i7"
    return build_cached(
        ANDROID_JARS / f"android-all-instrumented-{version}.jar",
        lambda jar: run_maven("dependency:copy", f"-DoutputDirectory={jar.parent}",
                              f"-Dartifact=org.robolectric:android-all-instrumented:{version}"))


def fetch_robolectric():
    """Returns Robolectric's class path, with JUnit and ASM."""
    return sorted(fetch_dependencies("robolectric", POM).glob("*.jar"))
