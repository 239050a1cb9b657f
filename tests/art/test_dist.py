"""The artifacts of client/android/dist, built with the host compiler instead of the NDK."""
import os
import re

import pytest

from art.app_runtime import ROOT, get_jni_library
from support import sample
from support.device import run
from support.java import WERROR, get_java_home

DIST = ROOT / "client/android/dist"
PROTOBUF_C = os.environ["PATCHD_PROTOBUF_C"]


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    directory = tmp_path_factory.mktemp("dist")
    run(DIST, directory, PROTOBUF_C, f"x86_64={get_jni_library()}")
    return directory


def test_the_aar_has_its_parts(out):
    aar = sample.read_entries(out / "patchd-loader.aar")
    jar = sample.read_entries(aar["classes.jar"])
    assert aar["jni/x86_64/libpatchd_jni.so"] == get_jni_library().read_bytes()
    assert b'package="org.patchd"' in aar["AndroidManifest.xml"]
    assert "org/patchd/PatchdFactory.class" in jar
    assert jar["META-INF/proguard/patchd-loader.pro"] == aar["proguard.txt"]


def test_the_library_needs_only_android_8_zlib_symbols():
    imports = run("nm", "--dynamic", "--undefined-only", get_jni_library()).stdout
    releases = [tuple(map(int, each.split("."))) for each in re.findall(r"@ZLIB_(\S+)", imports)]
    assert "crc32" in imports and max(releases, default=()) <= (1, 2, 8)


def test_a_library_for_small_pages_is_refused(tmp_path):
    run("cc", "-shared", "-Wl,-z,max-page-size=4096", "-x", "c", "/dev/null", "-o", tmp_path / "so")
    result = run(DIST, tmp_path, PROTOBUF_C, f"x86_64={tmp_path}/so", check=False)
    assert result.returncode == 1 and "16 KB" in result.stderr


# GCC 12 has no C23, like an NDK's or Soong's clang.
@pytest.mark.parametrize("compiler", ["cc", "gcc-12"])
def test_the_soong_module_has_all_of_its_sources(out, compiler):
    tree = out / "loader"
    module = (tree / "Android.bp").read_text().partition("cc_library_shared")[2]

    def list_values(name):
        words = re.findall(r'"((?:\\.|[^"])*)"', re.search(rf"{name}: \[(.*?)\]", module, re.S)[1])
        return [word.replace("\\", "") for word in words]

    jdk = get_java_home() / "include"
    includes = [*list_values("local_include_dirs"), jdk, jdk / "linux"]
    run(compiler, "-shared", "-fPIC", "-std=gnu11", "-Wall", *WERROR, *list_values("cflags"),
        *list_values("ldflags"), *(f"-I{directory}" for directory in includes),
        *tree.glob(*list_values("srcs")), "-lz", "-Wl,--no-undefined,--version-script=exports.map",
        "-o", "jni.so", cwd=tree)
    assert run("nm", "-Dj", "--defined-only", tree / "jni.so").stdout == "JNI_OnLoad\n"
