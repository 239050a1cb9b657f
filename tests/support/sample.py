"""Builds a small real app, in any number of variants, with aapt2, smali, cc and zipalign.

    old = App()
    old.write("old.apk")
    old.but(answer=42).write("new.apk")
"""
import dataclasses
import hashlib
import io
import os
import string
import struct
import subprocess
import tempfile
import zipfile
import zlib
from pathlib import Path

from support.cache import build_cached

SOURCES = Path(__file__).with_suffix("")
FRAMEWORK = "/usr/share/android-framework-res/framework-res.apk"
MAIN = (SOURCES / "Main.smali").read_text()
ANSWER = (SOURCES / "Answer.smali").read_text()
ANSWER_MARK = struct.pack("<I", 0x5A17C0DE)
ELF_KINDS = {"x86_64": (64, 62), "x86": (32, 3), "arm64-v8a": (64, 183), "armeabi-v7a": (32, 40)}


def build_file(files, *commands):
    """Runs `commands` in a directory with `files`, and returns the bytes of `out`. Cached."""
    def build(output):
        for name, contents in files.items():
            (output.parent / name).parent.mkdir(parents=True, exist_ok=True)
            (output.parent / name).write_bytes(to_bytes(contents))
        for command in commands:
            subprocess.run(command, cwd=output.parent, check=True)
        (output.parent / "out").rename(output)

    key = hashlib.sha256(repr((sorted(files.items()), commands)).encode()).hexdigest()
    return build_cached(f"sample-{os.getuid()}/{key}", build).read_bytes()


def to_bytes(contents):
    return contents.encode() if isinstance(contents, str) else contents


def assemble_dex(*classes, answer=0, api=26):
    """Assembles smali sources. `answer` is patched into the cached dex, which avoids a JVM
    start."""
    files = {f"src/{i}.smali": text for i, text in enumerate(classes)}
    built = build_file(files,
                       ["smali", "assemble", "--api", f"{api}", "--jobs", "1", "-o", "out", "src"])
    body = built[32:].replace(ANSWER_MARK, struct.pack("<i", answer))
    signed = hashlib.sha1(body).digest() + body
    return built[:8] + struct.pack("<I", zlib.adler32(signed)) + signed


def compile_library(answer, abi="x86_64"):
    """Returns a library with Main.nativeAnswer(). For ARM only e_machine differs: the code is
    x86."""
    bits, machine = ELF_KINDS[abi]
    source = f"int Java_com_example_sample_Main_nativeAnswer(void) {{ return {answer}; }}\n"
    built = build_file(
        {"sample.c": source},
        ["cc", f"-m{bits}", "-O2", "-shared", "-fPIC", "-nostdlib", "-s", "-o", "out",
         "-Wl,-soname,libsample.so,-z,max-page-size=16384,-z,noseparate-code,-z,norelro",
         "sample.c"])
    return built[:18] + struct.pack("<H", machine) + built[20:]


def read_entries(apk):
    """Returns {name: contents} for `apk`, a path or bytes."""
    with zipfile.ZipFile(io.BytesIO(apk) if isinstance(apk, bytes) else apk) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def write_entries(path, entries):
    """Writes an aligned APK, leaving out entries that are None. Returns its path."""
    with tempfile.NamedTemporaryFile() as unaligned:
        with zipfile.ZipFile(unaligned, "w") as archive:
            for name, contents in entries.items():
                stored = name.endswith((".arsc", ".so", ".png"))
                if contents is not None:
                    archive.writestr(zipfile.ZipInfo(name), to_bytes(contents),
                                     zipfile.ZIP_STORED if stored else zipfile.ZIP_DEFLATED)
        unaligned.flush()
        subprocess.run(["zipalign", "-f", "-p", "4", unaligned.name, path], check=True)
    return Path(path)


def format_strings_xml(**strings):
    items = "".join(f'<string name="{name}">{value}</string>' for name, value in strings.items())
    return f"<resources>{items}</resources>"


@dataclasses.dataclass(frozen=True)
class App:
    package: str = "com.example.sample"
    version_code: int = 1  # None leaves it out
    version_name: str = "1.0"
    answer: int = 41  # Answer.get(), in classes2.dex; Main is in classes.dex
    native_answer: int = 41  # in lib/<abi>/libsample.so
    feature_answer: int = 41  # Feature.get(), in write_splits' feature split
    greeting: str = "Helo"  # @string/greeting
    german_greeting: str = "Halo"
    abis: tuple = ("x86_64",)
    direct_boot_aware: bool = False
    # XML text for the manifest.
    manifest_attributes: str = ""
    application_attributes: str = ""
    in_application: str = ""
    in_manifest: str = ""
    # Further sources for aapt2, such as {"values/more.xml": text}, and its --stable-ids text.
    resources: dict = dataclasses.field(default_factory=dict)
    stable_ids: str = ""
    link_options: tuple = ()
    # Entries of the base APK to add or replace, or with None to remove.
    entries: dict = dataclasses.field(default_factory=dict)

    def copy_with(self, **changes):
        return dataclasses.replace(self, **changes)

    def write(self, path):
        """Writes one unsigned APK, and returns its path."""
        libraries = {name: so for abi in self.abis for name, so in self._build_library(abi).items()}
        return write_entries(path,
                             {**self._link("-o", "out"), **libraries, **self._build_contents()})

    def write_splits(self, directory):
        """Writes base.apk, split_feature.apk, split_config.de.apk and a split_config.<abi>.apk for
        each ABI, and returns `directory`."""
        directory = Path(directory)
        directory.mkdir(parents=True, exist_ok=True)
        base = self._link("-o", "out", "--split", "de.apk:de")
        write_entries(directory / "base.apk", {**base, **self._build_contents()})
        german = self._link("-o", "base.apk", "--split", "out:de")
        write_entries(directory / "split_config.de.apk", german)
        feature = assemble_dex(ANSWER.replace("Answer;", "Feature;"), answer=self.feature_answer)
        self._write_split(directory, "feature", {"classes.dex": feature})
        for abi in self.abis:
            self._write_split(directory, "config." + abi.replace("-", "_"),
                              self._build_library(abi))
        return directory

    def _build_library(self, abi):
        return {f"lib/{abi}/libsample.so": compile_library(self.native_answer, abi)}

    def _build_contents(self):
        return {
            "classes.dex": assemble_dex(MAIN),
            "classes2.dex": assemble_dex(ANSWER, answer=self.answer),
            "assets/notice.txt": "An asset of the sample app.\n",
            "META-INF/services/com.example.sample.Service": "com.example.sample.Main\n",
            **self.entries,
        }

    def _format_manifest(self, template, **values):
        code = "" if self.version_code is None else f'android:versionCode="{self.version_code}"'
        values = {**dataclasses.asdict(self), "version_code": code, **values}
        if self.direct_boot_aware:
            values["application_attributes"] += ' android:directBootAware="true"'
        return string.Template((SOURCES / template).read_text()).substitute(values)

    def _link(self, *outputs):
        files = {
            "AndroidManifest.xml": self._format_manifest("AndroidManifest.xml"),
            "ids.txt": self.stable_ids,
            "res/values/strings.xml": format_strings_xml(greeting=self.greeting, label="Sample"),
            "res/values-de/strings.xml": format_strings_xml(greeting=self.german_greeting),
            **{f"res/{name}": contents for name, contents in self.resources.items()},
        }
        return read_entries(build_file(
            files, ["aapt2", "compile", "--dir", "res", "-o", "res.zip"],
            ["aapt2", "link", "-I", FRAMEWORK, "--manifest", "AndroidManifest.xml",
             "--stable-ids", "ids.txt", *self.link_options, *outputs, "res.zip"]))

    def _write_split(self, directory, split, entries):
        has_code = str("classes.dex" in entries).lower()
        linked = build_file({"AndroidManifest.xml": self._format_manifest("split.xml", split=split,
                                                                          has_code=has_code)},
                            ["aapt2", "link", "-I", FRAMEWORK, "--manifest", "AndroidManifest.xml",
                             "-o", "out"])
        manifest = {"AndroidManifest.xml": read_entries(linked)["AndroidManifest.xml"]}
        write_entries(directory / f"split_{split}.apk", {**manifest, **entries})


OLD = App()
NEW = OLD.copy_with(answer=42, native_answer=42, greeting="Hello")
