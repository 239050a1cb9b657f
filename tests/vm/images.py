"""The guest's initial files: apps, their patches, and one image per installation method."""
import dataclasses
import os
import shutil
import subprocess
import zipfile
from pathlib import Path

import policies

from support.device import get_program_path
from support.sample import NEW, OLD

DIST = Path(os.environ["PATCHD_DIST"])
PROGRAMS = DIST / "x86_64"


@dataclasses.dataclass(frozen=True)
class App:
    name: str
    app_id: int
    code: str
    domain: str = "untrusted_app"
    seinfo: str = "default"
    data_type: str = "app_data_file"
    user: int = 0

    @property
    def package(self):
        return f"com.example.{self.name}"

    @property
    def uid(self):
        return self.user * 100000 + self.app_id

    @property
    def level(self):
        """The MLS level, as seapp_contexts and libselinux derive it."""
        index = self.app_id - 10000
        own = f"c{index % 256},c{256 + index // 256}," if self.domain == "untrusted_app" else ""
        return "s0" if index < 0 else f"s0:{own}c{512 + self.user},c768"

    @property
    def data(self):
        return f"/data/user/{self.user}/{self.package}"

    @property
    def label(self):
        return f"u:object_r:{self.data_type}:{self.level}"


MAIL = App("mail", 10123, "/data/app/~~a/com.example.mail-b/base.apk")
NOTES = App("notes", 10124, "/mnt/expand/card/app/com.example.notes-c/base.apk")
LAUNCHER = App("launcher", 10050, "/system/priv-app/Launcher/Launcher.apk", "priv_app",
               "default:privapp", "privapp_data_file")
SYSTEM_UI = App("systemui", 10060, "/system/app/SystemUI/SystemUI.apk", "platform_app", "platform")
SETTINGS = App("settings", 1000, "/system/priv-app/Settings/Settings.apk", "system_app",
               "platform:privapp", "system_app_data_file")
CAMERA = App("camera", 10070, "/vendor/app/Camera/Camera.apk")
APPS = [MAIL, NOTES, LAUNCHER, SYSTEM_UI, SETTINGS, CAMERA]


def write_patches(directory, publisher):
    """Writes for each app NAME.apk, NAME.1 with a library, NAME.2 without, and NAME.revoke for
    patch 1."""
    for app in APPS:
        old = OLD.copy_with(package=app.package).write(directory / f"{app.name}.apk")
        new = NEW.copy_with(package=app.package)
        for suffix, made in [
            (1, publisher.pack(old, new, 1)),
            (2, publisher.pack(old, new, 2, "--exclude", "lib/*")),
            ("revoke", publisher.sign_command("revoke", "--package", app.package, "--number", 1)),
        ]:
            shutil.copyfile(made, directory / f"{app.name}.{suffix}")


def get_make_variables(config, *settings):
    """Returns the variables that patchd.mk and board.mk set for Android's build."""
    names = ["PRODUCT_PACKAGES", "PRODUCT_COPY_FILES", "SYSTEM_EXT_PRIVATE_SEPOLICY_DIRS",
             "BOARD_PLAT_PRIVATE_SEPOLICY_DIR"]
    product = f"include {DIST}/patchd.mk\ninclude {DIST}/board.mk\n" + "".join(
        f"$(info $({name}))\n" for name in names) + "all: ;\n"
    made = subprocess.run(["make", "-s", "-f", "-", f"PATCHD_CONFIG_DIR={config}",
                           "PLATFORM_SDK_VERSION=35", *settings],
                          input=product, text=True, capture_output=True)
    if made.returncode:
        raise ValueError(made.stderr)
    return dict(zip(names, map(str.split, made.stdout.splitlines())))


def write_rom(output_directory, mode, **lists):
    """Writes system/, file_contexts and policy as the makefiles specify."""
    config = output_directory / "config"
    config.mkdir(parents=True)
    for name, text in lists.items():
        (config / name).write_text(text)
    variables = get_make_variables(config, f"PATCHD_MODE={mode}")
    copies = [pair.split(":") for pair in variables["PRODUCT_COPY_FILES"]]
    copies += [(PROGRAMS / name, f"system/bin/{name}") for name in variables["PRODUCT_PACKAGES"]]
    for source, destination in copies:
        (output_directory / destination).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, output_directory / destination)
    directories = list(map(Path, variables["SYSTEM_EXT_PRIVATE_SEPOLICY_DIRS"]))
    policies.compile_rom(output_directory / "policy", directories)
    (output_directory / "file_contexts").write_text("".join(
        path.read_text() for directory in directories for path in directory.glob("file_contexts")))


def write_module(directory, trusted_keys):
    directory.mkdir()
    (directory / "trusted_keys").write_text(trusted_keys)
    shutil.copy(DIST / "patchd-module.zip", directory)
    with zipfile.ZipFile(directory / "patchd-module.zip") as module:
        policies.compile_module(directory / "policy", module.read("sepolicy.rule").decode())


def write_images(root, publisher):
    (root / "files").mkdir(parents=True)
    write_patches(root / "files", publisher)
    keys = f"{publisher.public_key} com.example.*\n"
    shutil.copy(get_program_path("app"), root / "files")
    shutil.copy(PROGRAMS / "patchctl", root / "files")
    shutil.copy(Path(__file__).with_name("installer.sh"), root / "files")
    write_rom(root / "handoff", "handoff", trusted_keys=keys)
    write_rom(root / "direct", "direct", trusted_keys=keys)
    write_rom(root / "libraries", "handoff", trusted_keys=keys,
              library_domains="# mediaprovider\r\nplatform_app\r\nsystem_app # settings\r\n")
    write_module(root / "module", keys)
