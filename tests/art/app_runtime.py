"""The sample app with the loader, and its processes on ART."""

import os
import subprocess
import zipfile
from pathlib import Path

from art import vm
from support import sample
from support.device import TIMEOUT_SECONDS, get_uid_options, run

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
FACTORY = "org.patchd.PatchdFactory"
# System properties for an app start that bypasses the loader.
WITHOUT_LOADER = {"app.factory": "", "app.class": "com.example.sample.App"}


def compile_loader(classes):
    """Compiles the loader into `classes`, and returns the Android jar that it was compiled
    against."""
    return Path(run(ROOT / "client/android/compile", classes).stdout.strip())


def get_jni_library():
    return Path(os.environ["PATCHD_BUILD"], "client/android/libpatchd_jni.so")


def add_loader(app):
    """Returns `app` with the loader's manifest attributes and JNI library, without its classes."""
    return app.copy_with(
        application_attributes=f'android:appComponentFactory="{FACTORY}" '
                               'android:name="org.patchd.PatchdApplication"',
        entries={**app.entries, "lib/x86_64/libpatchd_jni.so": get_jni_library().read_bytes()})


def add_entries(app, entries):
    return app.copy_with(entries={**app.entries, **entries})


def build_nested_libraries(outer, inner, calls="inner"):
    """Returns the APK entries that implement App.nested(), which returns outer * 10 + inner."""
    cc = ["cc", "-shared", "-fPIC", "-nostdlib", "-Wl,-z,max-page-size=16384"]
    inner_library = sample.build_file({"inner.c": f"int inner(void) {{ return {inner}; }}"},
                                      [*cc, "-Wl,-soname,libinner.so", "-o", "out", "inner.c"])
    source = (f"int {calls}(void);\n"
              f"int Java_com_example_sample_App_nested(void) {{ return {outer}0 + {calls}(); }}")
    outer_library = sample.build_file(
        {"outer.c": source, "libinner.so": inner_library},
        [*cc, "-Wl,-soname,libouter.so,--no-as-needed", "-o", "out", "outer.c", "-L.", "-linner"])
    return {"lib/x86_64/libinner.so": inner_library, "lib/x86_64/libouter.so": outer_library}


def build_answer_dex(*instructions):
    """Returns a classes2.dex entry in which `instructions` are the body of Answer.get()."""
    head = sample.ANSWER[:sample.ANSWER.index("    .registers")]
    body = "\n".join([".registers 1", *instructions, ".end method"])
    return {"classes2.dex": sample.assemble_dex(head + body)}


THROWS = ("new-instance v0, Ljava/lang/ArithmeticException;",
          "invoke-direct {v0}, Ljava/lang/ArithmeticException;-><init>()V", "throw v0")


class AppRuntime:
    """ART with a stub framework, and the sample app's builds `old` and `new`."""

    def __init__(self, directory):
        """Every uid must be able to read `directory`."""
        self.art = vm.Art(directory / "art")
        android = compile_loader(directory / "loader")
        stubs = vm.compile_for_art(HERE.glob("framework/*.java"), directory / "framework",
                                   [android])
        self.framework = vm.write_jar(directory / "framework.jar", vm.run_dx(stubs))
        classes = vm.compile_for_art(HERE.glob("app/*.java"), directory / "app",
                                     [directory / "loader", android])
        for stub in ("Answer", "Main"):
            (classes / f"com/example/sample/{stub}.class").unlink()
        self.old = add_loader(add_entries(sample.OLD, {
            "classes3.dex": vm.run_dx(directory / "loader", classes),
            **build_nested_libraries(1, 1)}))
        self.new = self.old.copy_with(answer=42, native_answer=42)

    def get_command(self, device, app, properties=(), options=("-Xcheck:jni",), linker_path=None):
        """Returns the argv of an app process.

        The host has no linker namespaces, so its linker resolves dependencies in `linker_path`. The
        default is the installed libraries, as in the installed class loader's namespace.
        """
        libraries = app.apks[0].parent / "lib/x86_64"
        if not libraries.exists():
            for apk in app.apks:
                with zipfile.ZipFile(apk) as archive:
                    names = [name for name in archive.namelist() if name.startswith("lib/x86_64/")]
                    archive.extractall(apk.parent, names)
        properties = {
            "patchd.socket": device.socket, "app.package": app.package, "app.uid": app.get_uid(),
            "app.data": device.get_data_dir(app),
            "app.data_de": device.get_data_dir(app, 0, "user_de"),
            "app.libraries": libraries, "app.factory": FACTORY,
            "app.class": "org.patchd.PatchdApplication", "org.patchd.application":
            "com.example.sample.App", **dict(properties)}
        return self.art.get_command(
            *options, *(f"-D{name}={value}" for name, value in properties.items() if value),
            "android.app.ActivityThread", *app.apks,
            boot=[self.framework], library_path=linker_path or [libraries])

    def start(self, device, app, properties=(), uid=None, **options):
        """Returns once Application.onCreate has answered, or the process has died."""
        process = Process(self.get_command(device, app, properties, **options),
                          uid or app.get_uid(), device.root / f"logcat-{len(device.processes)}")
        device.processes.append(process)
        return process

    def get_answers(self, device, app, properties=()):
        """Starts the app, confirms the start, kills the process, and returns its first output
        line."""
        process = self.start(device, app, properties)
        process.ask("confirm")
        process.kill()
        return process.answers


class Process:
    def __init__(self, command, uid, log):
        self._log = log
        with log.open("w") as stderr:
            self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                                            stderr=stderr, text=True, **get_uid_options(uid))
        self.answers = self.receive()

    @property
    def log(self):
        return self._log.read_text()

    def send(self, *words):
        print(*words, file=self.process.stdin, flush=True)

    def receive(self):
        """Returns the next output line, or "" if the process has exited."""
        return self.process.stdout.readline().rstrip("\n")

    def ask(self, *words):
        assert self.process.poll() is None, self.log
        self.send(*words)
        answer = self.receive()
        assert answer, self.log
        return answer

    def wait_for_exit(self):
        """Returns the exit status."""
        return self.process.wait(TIMEOUT_SECONDS)

    def kill(self):
        self.process.kill()
        self.process.communicate()
        assert "JNI DETECTED" not in self.log and "JNI WARNING" not in self.log, self.log
