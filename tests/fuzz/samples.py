"""Sample files that the seeds of several targets share. JVM tools' outputs are cached."""
import functools
import io
import os
import subprocess
import tempfile
import zipfile
from pathlib import Path

from art import vm
from support import sample, wire
from support.device import get_program_path, run
from tinker import dex_pairs as programs

ROOT = Path(__file__).parents[2]
RECIPE, TINKER = wire.generate_modules("recipe", "tinker")
SHOP_FIXES = ("Every", "CartCopy", "Next", "Refused", "Renamed")

APP_WITH_RESOURCES = sample.OLD.copy_with(
    manifest_attributes='android:isolatedSplits="true"',
    in_manifest='<uses-permission android:name="android.permission.INTERNET"/>',
    application_attributes='android:name=".App" android:appComponentFactory="Factory"',
    in_application='<meta-data android:name="TINKER_ID" android:value="7"/>'
                   '<service android:name=".Work" android:label="@string/greeting"><intent-filter>'
                   '<action android:name="日本😀"/></intent-filter></service>',
    resources={"layout/main.xml": "<View/>",
               "values/more.xml": '<resources><style name="Plain" parent=""/><integer name="one">1'
                                  '</integer><string name="first">é</string></resources>',
               "values-v28/more.xml": '<resources><integer name="one">2</integer></resources>'})


class Unseekable(io.BytesIO):
    """Makes zipfile write data descriptors."""

    def seek(self, *position):
        raise OSError


def build_archive(entries, method=zipfile.ZIP_STORED, file=io.BytesIO, comment=b""):
    written = file()
    with zipfile.ZipFile(written, "w") as packer:
        packer.comment = comment
        for name, contents in entries.items():
            packer.writestr(zipfile.ZipInfo(name), contents, method)
    return written.getvalue()


def run_seed_tool(*arguments):
    """Returns the standard output of seed_tool.c."""
    path = Path(os.environ["PATCHD_BUILD"], "tests/fuzz/seed_tool")
    return subprocess.run([path, *map(str, arguments)], check=True, stdout=subprocess.PIPE).stdout


def read_app_entries(app):
    with tempfile.NamedTemporaryFile() as apk:
        return sample.read_entries(app.write(apk.name))


def pack_bundle(old, new):
    with tempfile.TemporaryDirectory() as scratch:
        base, fixed, out = (Path(scratch, name) for name in ("old.apk", "new.apk", "out"))
        run(get_program_path("patchctl"), "pack", "--unsigned", "--number", 1, "--base",
            old.write(base), "--fixed", new.write(fixed), "--force", "-o", out)
        return out.read_bytes()


@functools.cache
def generate_dex_pairs():
    """Yields the unit tests' synthetic dex files, for each feature."""
    return [[run_seed_tool("dex", 1 << bit >> 1, revision, revision) for revision in (0, 1)]
            for bit in range(10)]


def encode_streams(codec, new, *old):
    """Returns the encoder's streams, each followed by the separator."""
    with tempfile.TemporaryDirectory() as scratch:
        paths = [Path(scratch, str(number)) for number in range(1 + len(old))]
        for path, contents in zip(paths, (new, *old)):
            path.write_bytes(contents)
        return run_seed_tool("streams", codec, *paths)


def compile_object(target, answer):
    """Returns an object file with calls, pointers and unwind tables, which needs no linker."""
    source = "int f0(int x);\n" + "".join(
        f"int f{n}(int x) {{ return x > {n} ? f{n - 1}(x * {answer if n == 3 else 2}) + 1 : x; }}\n"
        for n in range(1, 12)) + f"void *table[] = {{{'f1, f5, f9, ' * 6}}};"
    command = f"clang-22 -target {target} -c -O1 -fno-inline -funwind-tables -o out code.c"
    return sample.build_file({"code.c": source}, command.split())


@functools.cache
def assemble_pair(package="p"):
    """Returns a dex pair from the Tinker suite's generator. Unlike the synthetic ones, it is
    valid."""
    pair = programs.Pair(0, classes=3, polymorphic=True)
    odd = programs.UNUSUAL_ENCODINGS.format(**programs.PLAIN)
    return [sample.assemble_dex(odd, *(programs.format_class(pair, number, new).replace(
        "Lp/", f"L{package}/") for number in range(new, 3)), api=28) for new in (0, 1)]


@functools.cache
def build_shop_dex_files():
    """Returns dex files of the instant suite's app, without its Application, and of each fix."""
    sources = [*ROOT.glob("tests/instant/*/*.java"),
               ROOT / "client/android/java/org/patchd/Replace.java"]
    files = {path.name: path.read_text() for path in sources if path.name != "Shop.java"}
    script = """javac --release 8 -Xlint:-options -d classes *.java
        dex() { name=$1; shift; (cd classes && jar cf "../$name.jar" $*)
            java -cp "$0" com.android.dx.command.Main --dex --min-sdk-version=26 \\
                "--output=$name.dex" "$name.jar"; }
        dex shop 'com/example/shop/Basket[.$]*' 'com/example/shop/Cart[.$]*'
        for fix; do dex "$fix" "com/example/shop/$fix[.\\$]*"; done
        jar cfM out *.dex"""
    return sample.read_entries(sample.build_file(
        files, ["sh", "-ec", script, str(vm.build_runtime() / "dx.jar"), *SHOP_FIXES]))


def get_shop_dex():
    return build_shop_dex_files()["shop.dex"]


def get_shop_fix(name):
    return build_shop_dex_files()[f"{name}.dex"]
