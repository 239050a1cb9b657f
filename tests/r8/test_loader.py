"""The loader in R8's full mode, with only its consumer rules."""
import re
import tempfile
from pathlib import Path

import pytest

from art import vm
from art.app_runtime import AppRuntime
from r8.release_build import HERE, Builder
from support.device import make_directory, run, wait_until

OLD_OUTPUT, FIXED_OUTPUT = "total=32 tax=19", "total=30 tax=19"


@pytest.fixture(scope="session")
def runtime():
    with tempfile.TemporaryDirectory(prefix="patchd-r8-") as directory:
        yield AppRuntime(make_directory(Path(directory), 0o755))


@pytest.fixture(scope="session")
def builder(tmp_path_factory):
    return Builder(tmp_path_factory.mktemp("builds"))


@pytest.fixture(scope="session")
def base(builder):
    return builder.minify("base", builder.compile_app("base"))


@pytest.fixture(scope="session")
def fixed_classes(builder):
    """A one-line fix that adds a lambda and library classes, so that R8's names shift."""
    return builder.compile_app(
        "fixed", lambda text: text.replace("map { it + 1 }", "filter { it > 0 }.distinct()"))


@pytest.fixture(scope="session", params=["new names", "applymapping"])
def fixed(request, builder, base, fixed_classes):
    rules = f"-applymapping {base.mapping}" if request.param == "applymapping" else ""
    return builder.minify(request.param.replace(" ", "-"), fixed_classes, rules)


def start_store(runtime, device, app, **properties):
    return runtime.start(device, app, {"org.patchd.application": "com.example.store.Store",
                                       **properties})


def test_the_loader_uses_no_class_of_the_app(base):
    dex = base.mapping.with_name("classes.dex")
    classes = re.split(r"\n  Class descriptor  : ", run("dexdump", "-d", dex).stdout)[1:]
    defined = {text.split("'")[1] for text in classes}
    loader = {name for name in defined if name.startswith("Lorg/patchd/")}
    used = {name for text in classes if text.split("'")[1] in loader
            for name in re.findall(r"L[\w/$]+;", text)}
    assert "Lorg/patchd/PatchdFactory;" in used and "La;" in defined
    # R8 defines a stub for a superclass above minSdk, which the boot class path overrides.
    assert used & defined - loader == {"Landroid/app/AppComponentFactory;"}


@pytest.mark.parametrize("prepend", ["", "true"])
def test_a_fix_runs_after_a_cold_start(runtime, device, publisher, base, fixed, prepend):
    def get_output():
        process = start_store(runtime, device, app, **{"org.patchd.prepend": prepend})
        process.ask("total")
        process.kill()
        return process.answers

    app = device.install(base.app)
    assert get_output() == OLD_OUTPUT
    device.push(publisher.pack(base.app, fixed.app, 1))
    assert get_output() == FIXED_OUTPUT
    device.push(publisher.sign_command("revoke", "--package", app.package, "--number", 1))
    assert get_output() == OLD_OUTPUT


def test_an_instant_fix_applies_and_is_revoked(runtime, device, publisher, builder, base, tmp_path):
    classes = vm.compile_for_art([HERE / "TaxFix.java"], tmp_path / "classes", [builder.loader])
    (tmp_path / "fix.dex").write_bytes(vm.run_dx(classes))
    app = device.install(base.app)
    process = start_store(runtime, device, app, **{"org.patchd.instant": "true"})
    assert process.answers == OLD_OUTPUT, process.log
    device.push(publisher.pack(base.app, None, 1, "--instant", tmp_path / "fix.dex",
                               "--mapping", base.mapping))
    wait_until(lambda: process.ask("total") == "total=32 tax=7", "the instant fix")
    device.push(publisher.sign_command("revoke", "--package", app.package, "--number", 1))
    wait_until(lambda: process.ask("total") == OLD_OUTPUT, "the revocation")
