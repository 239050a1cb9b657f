"""Runs checks/ on each Android release, with patches from the real pack, daemon and libpatchd."""
import shutil
from pathlib import Path

import pytest

from art.app_runtime import add_entries, add_loader, compile_loader, get_jni_library
from framework import jars
from support import sample
from support.device import Device, run
from support.java import compile_java, get_java_home, join_paths

HERE = Path(__file__).parent


class Checks:
    def __init__(self, directory):
        self.directory = directory
        self.loader = directory / "loader"
        self.android = compile_loader(self.loader)
        self.class_path = [directory / "checks", *jars.fetch_robolectric()]
        compile_java(HERE.glob("checks/*.java"), directory / "checks",
                     [*self.class_path[1:], self.android])

    def get_class_entries(self, build, androidx=False):
        """Returns APK entries with the JVM class files of the loader and of app/."""
        sources = Path(shutil.copytree(HERE / "app", self.directory / f"source-{build}"))
        app = sources / "App.java"
        app.write_text(app.read_text().replace('"old"', f'"{build}"'))
        if not androidx:
            (sources / "CoreComponentFactory.java").unlink()
        built = compile_java(sources.iterdir(), self.directory / build,
                             [self.loader, *self.class_path, self.android])
        return {"jvm/" + ".".join(file.relative_to(root).with_suffix(".bin").parts):
                file.read_bytes()
                for root in (self.loader, built) for file in root.rglob("*.class")}

    def stage(self, name, publisher, old, new):
        """Saves the scenario `name`: the APKs of `old`, and the app's data with patch 1 staged."""
        scenario = self.directory / "scenarios" / name
        with Device(echo_log=False) as device:
            device.trust(publisher)
            app = device.start().install(old, sample.OLD.package, 1)
            if new:
                device.push(publisher.pack(old, new, 1))
            shutil.copytree(app.apks[0].parent, scenario)
            shutil.copytree(device.get_data_dir(app), scenario / "data")
        (scenario / "lib").mkdir()
        shutil.copy(get_jni_library(), scenario / "lib")

    def run(self, level, *tests):
        android = jars.fetch_android_jar(level)
        signals = get_java_home() / "lib/libjsig.so"
        # libjsig keeps the JVM's signal handlers ahead of libpatchd's, as libsigchain does ART's.
        result = run(
            "env", f"LD_PRELOAD={signals}", "java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC",
            "--add-opens=java.base/java.lang=ALL-UNNAMED",
            "--add-opens=java.base/java.io=ALL-UNNAMED",
            "--add-exports=java.base/sun.net.www.protocol.jar=ALL-UNNAMED",
            "-Drobolectric.offline=true", f"-Drobolectric.dependency.dir={jars.ANDROID_JARS}",
            f"-Drobolectric.enabledSdks={level}", f"-Dlevel={level}", f"-Dandroid={android}",
            f"-Dloader={self.loader}", f"-Dscenarios={self.directory}/scenarios",
            f"-Dpatchd.socket={self.directory}/no-daemon",
            "-cp", join_paths([*self.class_path, self.android]),
            "org.junit.runner.JUnitCore", *(f"checks.{test}" for test in tests))
        assert "\nOK (" in result.stdout and "OK (0 tests)" not in result.stdout


@pytest.fixture(scope="session")
def checks(tmp_path_factory):
    return Checks(tmp_path_factory.mktemp("framework"))


@pytest.fixture(scope="session")
def scenarios(checks, publisher, tmp_path_factory):
    english = {"values-en/strings.xml": sample.format_strings_xml(label="Stale")}
    old = add_entries(add_loader(sample.OLD.copy_with(resources=english)),
                      checks.get_class_entries("old"))
    code = add_entries(old, checks.get_class_entries("new", androidx=True))
    full = add_entries(code, {"assets/notice.txt": "Fixed."}).copy_with(
        greeting="Hello", german_greeting="Hallo",
        resources={**english, "values/more.xml": sample.format_strings_xml(new_one="Added")})
    checks.stage("none", publisher, old, None)
    checks.stage("code", publisher, old, code)
    checks.stage("resources", publisher, old, old.copy_with(greeting="Hello"))
    checks.stage("full", publisher, old, full)
    checks.stage("removal", publisher, old,
                 add_entries(full, {"assets/notice.txt": None}).copy_with(resources={}))
    sample.App("com.example.webview", link_options=("--shared-lib",), entries={
        "assets/notice.txt": None}).write(checks.directory / "scenarios/webview.apk")
    checks.stage("splits", publisher, old.write_splits(tmp_path_factory.mktemp("old")),
                 old.copy_with(german_greeting="Hallo").write_splits(
                     tmp_path_factory.mktemp("new")))


@pytest.mark.parametrize("level", jars.RELEASES)
def test_members(checks, level):
    checks.run(level, "MembersTest")


@pytest.mark.parametrize("level", jars.RELEASES)
def test_cold_start(checks, scenarios, level):
    checks.run(level, "ColdStartTest", "OverlayTest")
