"""An app with bugs, its instant fixes, and its processes on ART."""

import functools
import shutil
from pathlib import Path

from art import vm
from art.app_runtime import AppRuntime, add_entries, add_loader
from support import sample
from support.device import wait_until

HERE = Path(__file__).parent
PACKAGE = "com/example/shop"
OPT_IN = '<meta-data android:name="org.patchd.instant" android:value="true"/>'


class Shop:
    def __init__(self, directory):
        """Every uid must be able to read `directory`."""
        self.directory = directory
        self.runtime = AppRuntime(directory)
        class_path = [directory / "loader", vm.build_runtime() / "android.jar"]
        classes = vm.compile_for_art(HERE.glob("app/*.java"), directory / "shop", class_path)
        vm.compile_for_art(HERE.glob("fixes/*.java"), directory / "fixes", [classes, *class_path])
        code = {"classes3.dex": vm.run_dx(directory / "loader", classes)}
        self.build = add_loader(add_entries(sample.OLD.copy_with(in_application=OPT_IN), code))
        self.apk = self.build.write(directory / "shop.apk")
        self.dex = functools.cache(self._build_dex)

    def _build_dex(self, name):
        """Returns the path of a dex file with the class `name` of fixes/ and its nested classes."""
        classes = self.directory / name / PACKAGE
        classes.mkdir(parents=True)
        for path in (self.directory / "fixes" / PACKAGE).glob(f"{name}[.$]*"):
            shutil.copy(path, classes)
        path = self.directory / f"{name}.dex"
        path.write_bytes(vm.run_dx(self.directory / name))
        return path

    def pack(self, publisher, name, number, *options, fixed=None):
        return publisher.pack(self.apk, fixed, number, "--instant", self.dex(name), *options)

    def start(self, device, app, opted_in=True, **options):
        properties = {"org.patchd.application": "com.example.shop.Shop",
                      "org.patchd.instant": "true" if opted_in else ""}
        return self.runtime.start(device, app, properties, **options)


def wait_for_answer(process, answer):
    wait_until(lambda: process.ask("answer") == str(answer), f"the answer {answer}")
