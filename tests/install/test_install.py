"""Builds outside the checkout with the README's commands, and uses only what they install."""
import os
import re
import shutil
from pathlib import Path

import pytest

from support.device import MODES, Device, run
from support.sample import NEW, OLD, read_entries

ROOT = Path(os.environ["PATCHD_ROOT"])
MAX_LIBRARY_SIZE = 100_000


def extract_tarball(directory):
    build = Path(os.environ["PATCHD_BUILD"])
    try:
        run("meson", "dist", "-C", build, "--no-tests", "--allow-dirty", "--formats", "gztar")
        [tarball] = build.glob("meson-dist/patchd-*.tar.gz")
        run("tar", "--extract", "--file", tarball, "--strip-components=1", "--directory", directory)
    finally:
        shutil.rmtree(build / "meson-dist", ignore_errors=True)


def clone_repository(directory):
    run("git", "clone", "--depth=1", ROOT.as_uri(), directory)


@pytest.fixture(scope="module", params=[extract_tarball, clone_repository])
def destination(request, tmp_path_factory):
    """The DESTDIR of the installation. The sources and the build directory are gone."""
    source, destination = (tmp_path_factory.mktemp(name) for name in ("source", "destination"))
    request.param(source)
    commands = re.search(r"^meson setup .*\n(meson .*\n)+", (source / "README.md").read_text(),
                         re.MULTILINE)[0]
    environment = {name: value for name, value in os.environ.items()
                   if not name.startswith("PATCHD_")}
    run("sh", "-ec", commands, cwd=source, env=environment | {"DESTDIR": str(destination)})
    shutil.rmtree(source)
    return destination


def compile_app(destination, output, *options):
    [pkgconfig] = destination.rglob("pkgconfig")
    flags = run("pkg-config", *options, "--cflags", "--libs", "patchd", env=os.environ | {
        "PKG_CONFIG_PATH": str(pkgconfig), "PKG_CONFIG_SYSROOT_DIR": str(destination)}).stdout
    run("cc", *options, ROOT / "tests/e2e/app.c", "-o", output, *flags.split())


@pytest.mark.parametrize("mode, options", zip(MODES, ([], ["--static"])))
def test_a_fix_is_packed_pushed_staged_and_loaded(destination, mode, options, monkeypatch):
    programs = destination / "usr/local/bin"
    with Device(mode) as device:
        for name in ("patchd", "patchctl"):
            shutil.copy(programs / name, device.root)
        # Copied, so that the app's uid can read it.
        shutil.copy(next(destination.rglob("libpatchd.so.0")), device.root)
        monkeypatch.setenv("LD_LIBRARY_PATH", str(device.root))
        compile_app(destination, device.root / "app", *options)

        monkeypatch.chdir(device.root)
        old, new = OLD.write("old.apk"), NEW.write("new.apk")
        run(programs / "patchctl", "keygen", "release", "--no-password")
        run(programs / "patchctl", "pack", "--key", "release.key", "--number", 1, "--base", old,
            "--fixed", new, "-o", "fix.patchd")
        public_key = Path("release.pub").read_text().splitlines()[1]
        device.replace_file(device.trusted_keys, f"{public_key} *\n")
        app = device.install(OLD)
        device.start().push("fix.patchd")

        process = device.launch(app)
        assert process.number == 1
        assert ((process.directory / "dex/classes2.dex").read_bytes()
                == read_entries(new)["classes2.dex"])


def test_the_manual_pages_are_installed(destination):
    for page in ("man1/patchctl.1", "man3/libpatchd.3", "man8/patchd.8"):
        assert (destination / "usr/local/share/man" / page).stat().st_size


def test_the_library_is_small(destination, tmp_path):
    run("strip", "-o", tmp_path / "stripped", next(destination.rglob("libpatchd.so")))
    assert (tmp_path / "stripped").stat().st_size <= MAX_LIBRARY_SIZE


@pytest.mark.parametrize("compiler, language, standard", [("cc", "c", "c11"),
                                                          ("c++", "c++", "c++11")])
def test_the_header_compiles_for_older_callers(destination, compiler, language, standard):
    run(compiler, "-x", language, f"-std={standard}", "-pedantic-errors", "-fsyntax-only",
        destination / "usr/local/include/patchd.h")
