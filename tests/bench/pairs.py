"""Real versions of real apps and libraries, downloaded into the cache.

The apps are Appium's (Apache-2.0). The libraries are Rollup's and Tailwind CSS's (MIT).
"""
import functools
import tarfile
import tempfile
import zipfile
from dataclasses import dataclass
from pathlib import Path

import minified

from support.cache import build_cached
from support.device import run
from support.sample import OLD

ABI_OF_MACHINE = {3: "x86", 40: "armeabi-v7a", 62: "x86_64", 183: "arm64-v8a"}
# Entries of staged archives that pack keeps as the base has them, or writes itself.
UNPATCHED_ENTRIES = (
    "AndroidManifest.xml", "META-INF/patchd-removes", "META-INF/version-control-info.textproto",
    "META-INF/com/android/build/gradle/app-metadata.properties", "assets/dexopt/baseline.prof",
    "assets/dexopt/baseline.profm")

SETTINGS = ("io.appium.settings", "apks/settings_apk-debug.apk")
U2 = ("appium-uiautomator2-server", "apks/appium-uiautomator2-server-v{}.apk")
ESPRESSO = ("appium-espresso-driver", "espresso-server/app/build/outputs/apk/androidTest/debug/"
            "app-debug-androidTest.apk")
API_DEMOS = ("android-apidemos", "apks/ApiDemos-debug.apk")
ROLLUP_ARM64 = ("@rollup/rollup-android-arm64", "rollup.android-arm64.node")
ROLLUP_ARM = ("@rollup/rollup-android-arm-eabi", "rollup.android-arm-eabi.node")
OXIDE = ("@tailwindcss/oxide-android-arm64", "tailwindcss-oxide.android-arm64.node")


def download_from_npm(source, version):
    package, member = source
    with tempfile.TemporaryDirectory() as directory:
        name = run("npm", "pack", "--silent", "--ignore-scripts", f"{package}@{version}",
                   cwd=directory).stdout.strip()
        with tarfile.open(Path(directory, name)) as archive:
            return archive.extractfile("package/" + member.format(version)).read()


def create_npm_downloader(source, old, new):
    return lambda: (download_from_npm(source, old), download_from_npm(source, new))


CORPUS = {
    "settings-hotfix": create_npm_downloader(SETTINGS, "7.1.1", "7.1.2"),
    "u2-hotfix": create_npm_downloader(U2, "10.6.4", "10.6.6"),
    "u2-bigdex-tiny": create_npm_downloader(U2, "7.0.22", "7.0.23"),
    "u2-depbump": create_npm_downloader(U2, "9.11.1", "9.11.2"),
    "espresso-rebuild": create_npm_downloader(ESPRESSO, "9.3.4", "9.3.6"),
    "apidemos-res": create_npm_downloader(API_DEMOS, "4.0.0", "4.1.1"),
    "so-rollup": create_npm_downloader(ROLLUP_ARM64, "4.60.2", "4.60.3"),
    "so-rollup-arm32": create_npm_downloader(ROLLUP_ARM, "4.60.2", "4.60.3"),
}
# Nothing is tuned on these, so that they show what other apps can expect.
HOLDOUT = {
    "settings-5": create_npm_downloader(SETTINGS, "5.14.12", "5.14.14"),
    "settings-6": create_npm_downloader(SETTINGS, "6.0.4", "6.0.8"),
    "u2-8": create_npm_downloader(U2, "8.1.1", "8.1.2"),
    "jackson-minified": minified.build,
    "so-oxide": create_npm_downloader(OXIDE, "4.3.4", "4.3.5"),
}
ALL_PAIRS = CORPUS | HOLDOUT


def get_entry_kind(name):
    """As `patchctl inspect` divides a payload."""
    if name in UNPATCHED_ENTRIES:
        return "other"
    if name.startswith("classes") and name.endswith(".dex"):
        return "dex"
    if name.startswith(("res/", "assets/")) or name == "resources.arsc":
        return "res"
    return "lib" if name.startswith("lib/") else "other"


@dataclass(frozen=True)
class Pair:
    name: str
    old: Path
    new: Path

    @functools.cached_property
    def changes(self):
        """{kind: {name: (old bytes, new bytes)}}, of the entries that changed or were added."""
        changes = {}
        with zipfile.ZipFile(self.old) as old, zipfile.ZipFile(self.new) as new:
            old_crcs = {entry.filename: entry.CRC for entry in old.infolist()}
            for name in sorted(new.namelist()):
                if old_crcs.get(name) != new.getinfo(name).CRC and get_entry_kind(name) != "other":
                    changes.setdefault(get_entry_kind(name), {})[name] = (
                        old.read(name) if name in old_crcs else b"", new.read(name))
        return changes


def write_apk(contents, path):
    """A library or a dex file goes into the sample app."""
    if contents.startswith(b"\x7fELF"):
        abi = ABI_OF_MACHINE[int.from_bytes(contents[18:20], "little")]
        OLD.copy_with(abis=(), entries={f"lib/{abi}/libbench.so": contents}).write(path)
    elif contents.startswith(b"dex\n"):
        OLD.copy_with(entries={"classes3.dex": contents}).write(path)
    else:
        path.write_bytes(contents)
    return path


def create_pair(old, new, directory):
    return Pair(Path(new).name, write_apk(Path(old).read_bytes(), directory / "old.apk"),
                write_apk(Path(new).read_bytes(), directory / "new.apk"))


def get_pair(name):
    def download(directory):
        directory.mkdir()
        for contents, file in zip(ALL_PAIRS[name](), ("old.apk", "new.apk")):
            write_apk(contents, directory / file)

    directory = build_cached(f"bench/{name}", download)
    return Pair(name, directory / "old.apk", directory / "new.apk")
