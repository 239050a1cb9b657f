"""Builds app/ and the loader as a release build does: kotlinc, javac, then R8 in full mode."""
import dataclasses
import shutil
from pathlib import Path

from art import vm
from art.app_runtime import ROOT, add_entries, add_loader, compile_loader
from support import sample
from support.device import run
from support.java import SHORT_LIVED, fetch_dependencies, get_java_home

HERE = Path(__file__).parent
INSTANT_META_DATA = '<meta-data android:name="org.patchd.instant" android:value="true"/>'
# Beside the loader's consumer rules. The last keeps the instant fix's target from being inlined.
APP_RULES = """
-repackageclasses
-allowaccessmodification
-dontwarn org.jetbrains.annotations.**
-keepclassmembers,allowobfuscation class com.example.store.Tax { int getRate(); }
"""


@dataclasses.dataclass
class ReleaseBuild:
    app: sample.App
    mapping: Path


class Builder:
    def __init__(self, directory):
        self.directory = directory
        self.tools = fetch_dependencies("r8", HERE / "pom.xml")
        [self.kotlin_library] = self.tools.glob("kotlin-stdlib-[0-9]*.jar")
        self.loader = directory / "loader"
        self.android = compile_loader(self.loader)

    def _run_tool(self, *arguments):
        run("java", *SHORT_LIVED, "-cp", self.tools / "*", *arguments)

    def compile_app(self, name, edit=lambda text: text):
        """Returns a directory with the loader's classes and the app's, after edit(Store.kt)."""
        classes = Path(shutil.copytree(self.loader, self.directory / name))
        vm.compile_for_art([HERE / "app/Tax.java"], classes)
        source = self.directory / f"{name}.kt"
        source.write_text(edit((HERE / "app/Store.kt").read_text()))
        self._run_tool("org.jetbrains.kotlin.cli.jvm.K2JVMCompiler", "-no-stdlib", "-no-reflect",
                       "-cp", f"{classes}:{self.kotlin_library}:{self.android}", "-d", classes,
                       source)
        return classes

    def minify(self, name, classes, rules=""):
        output = self.directory / f"{name}-minified"
        output.mkdir()
        (output / "rules.pro").write_text(APP_RULES + rules)
        self._run_tool("com.android.tools.r8.R8", "--release", "--min-api", 26,
                       "--lib", self.android, "--lib", get_java_home(),
                       "--pg-conf", ROOT / "client/android/proguard.txt",
                       "--pg-conf", output / "rules.pro", "--pg-map-output", output / "mapping.txt",
                       "--output", output, *classes.rglob("*.class"), self.kotlin_library)
        app = add_entries(sample.OLD.copy_with(in_application=INSTANT_META_DATA), {
            "classes.dex": (output / "classes.dex").read_bytes(), "classes2.dex": None})
        return ReleaseBuild(add_loader(app), output / "mapping.txt")
