"""Tinker's published builder, installer and loader, unmodified, on the host's JVM.

host/ has stubs of the Android classes that they call. app/ has the driver programs, and stubs of
the three loader classes that access ART and the framework. A suite that uses this module installs
tests/tinker/packages.
"""
import collections
import hashlib
import inspect
import re
import shutil
import statistics
import subprocess
import tempfile
import time
import zipfile
from pathlib import Path

from support.cache import build_cached
from support.device import run
from support.java import SHORT_LIVED, compile_java, copy_dependencies, join_paths

HERE = Path(__file__).parent
SMALI = Path("/usr/share/java/smali.jar")
PASSWORD = "for tests only"
WARM_UP_RUNS, WARM_RUNS = 5, 7

DexStage = collections.namedtuple("DexStage", "cold_seconds cold_peak_bytes warm_seconds")


def format_properties(**values):
    return [f"-D{name}={str(value).lower() if isinstance(value, bool) else value}"
            for name, value in values.items()]


def parse_output(result):
    """Parses the NAME=VALUE lines of `result.stdout` into {name: [values]}."""
    values = collections.defaultdict(list)
    for name, _, value in (line.partition("=") for line in result.stdout.splitlines()):
        values[name].append(value)
    return values


def build_into(tools_directory):
    for profile in ("builder", "device"):
        copy_dependencies(HERE / "pom.xml", tools_directory / profile, "--activate-profiles",
                          profile)
    compile_java(HERE.glob("builder/*.java"), tools_directory / "builder/classes",
                 [SMALI, tools_directory / "builder/*"])
    compile_java(HERE.glob("host/**/*.java"), tools_directory / "host")
    compile_java(HERE.glob("app/**/*.java"), tools_directory / "app",
                 [tools_directory / "host", *(tools_directory / "device").glob("*.jar")])
    # Android accepts the SHA-1 signatures that Tinker makes, and this JDK would not.
    (tools_directory / "java.security").write_text("jdk.jar.disabledAlgorithms=\n")
    for name in ("app", "stranger"):
        keystore = ("-keystore", tools_directory / f"{name}.jks", "-storepass", PASSWORD, "-alias",
                    "app")
        run("keytool", "-genkeypair", "-keyalg", "RSA", "-dname", f"CN={name}", *keystore)
        run("keytool", "-exportcert", "-file", tools_directory / f"{name}.der", *keystore)


def build_tools():
    sources = [HERE / "pom.xml", *sorted(HERE.rglob("*.java"))]
    recipe = inspect.getsource(build_into) + "".join(path.read_text() for path in sources)
    key = hashlib.sha256(recipe.encode()).hexdigest()[:12]
    return build_cached(f"tinker-{key}", build_into)


def downgrade_dex(dex):
    """Returns `dex` as version 035, with each invoke-polymorphic replaced by invoke-virtual and
    nop."""
    older = bytearray(b"dex\n035" + dex[7:])
    if older != dex and b"Ljava/lang/invoke/" in dex:
        with tempfile.NamedTemporaryFile() as file:
            Path(file.name).write_bytes(dex)
            listing = subprocess.check_output(["dexdump", "-d", file.name])
        for offset in re.findall(rb"\n([0-9a-f]+): f[ab][0-9a-f ]+\|\w+: invoke-poly", listing):
            at = int(offset, 16)
            older[at] = {0xFA: 0x6E, 0xFB: 0x74}[older[at]]
            older[at + 6:at + 8] = bytes(2)
    return bytes(older)


def convert_to_dex_035(apk, path):
    """Copies `apk` with dex version 035, the only one that the builder reads. For measurements
    only."""
    with zipfile.ZipFile(apk) as source, zipfile.ZipFile(path, "w") as copy:
        for entry in source.infolist():
            contents = source.read(entry)
            if entry.filename.endswith(".dex"):
                contents = downgrade_dex(contents)
            copy.writestr(entry, contents)
    return Path(path)


class Upstream:
    def __init__(self, copy_to=None):
        """Copies the tools to `copy_to` if it is set, since app uids may lack access to the
        cache."""
        self.tools_directory = Path(shutil.copytree(build_tools(),
                                                    copy_to)) if copy_to else build_tools()

    def get_keystore(self, signer="app"):
        return self.tools_directory / f"{signer}.jks"

    def sign_apk(self, apk, *options, signer="app"):
        run("apksigner", "sign", "--ks", self.get_keystore(signer), "--ks-pass", f"pass:{PASSWORD}",
            "--v4-signing-enabled", "false", *options, apk)
        return apk

    def sign_patch(self, patch, signer="app"):
        run("jarsigner", "-keystore", self.get_keystore(signer), "-storepass", PASSWORD, patch,
            "app")
        return patch

    def _run_builder(self, *arguments):
        run("java", "-cp", join_paths([self.tools_directory / "builder/classes",
                                       self.tools_directory / "builder/*"]),
            *arguments, timeout=None)

    def build_patch(self, old, new, directory, mode="raw", protected=False, foreign=False,
                    jvm_options=SHORT_LIVED):
        """Returns the path of patch_signed.apk, and also writes patch_signed_7zip.apk. `foreign` is
        for APKs that were not built with Tinker: it supplies a TINKER_ID and ignores the
        warnings."""
        self._run_builder(*jvm_options,
                          *format_properties(mode=mode, protected=protected, foreign=foreign,
                                             keystore=self.get_keystore(), password=PASSWORD),
                          "BuildPatch", old, new, directory)
        return Path(directory, "patch_signed.apk")

    def diff_dex(self, directories):
        self._run_builder(*SHORT_LIVED, "DiffDex", *directories)

    def assemble(self, directories, api):
        run("java", "-cp", join_paths([self.tools_directory / "builder/classes", SMALI]),
            *format_properties(api=api), "Assemble", *directories)

    def _get_device_command(self, class_path=(), **settings):
        app = [self.tools_directory / "app",
               *sorted((self.tools_directory / "device").glob("*.jar")), *class_path]
        # Bytecode verification would load Android classes that have no stubs.
        return ["java", "-XX:-PrintWarnings", "-XX:+UnlockDiagnosticVMOptions",
                "-XX:-BytecodeVerificationRemote",
                "-cp", self.tools_directory / "host", f"-Dapp.class.path={join_paths(app)}",
                "-Djava.system.class.loader=dalvik.system.BaseDexClassLoader",
                f"-Djava.security.properties={self.tools_directory / 'java.security'}",
                *format_properties(**settings)]

    def start(self, user, class_path=(), **settings):
        """Starts an app process (see app/Start.java), and returns its parsed output."""
        certificate = (self.tools_directory / "app.der").read_bytes().hex()
        return parse_output(run(*self._get_device_command(class_path, certificate=certificate,
                                                          **settings), *SHORT_LIVED, "Start",
                                user=user, group=user, cwd="/"))

    def install(self, old, patch, directory, stages=("dex", "res", "lib")):
        """Runs Tinker's installer with its output in `directory`; see app/Install.java."""
        command = self._get_device_command(sdk=29, package="app", process="app:patch", apk=old,
                                           data=directory)
        return parse_output(run(*command, "Install", patch, directory, *stages, timeout=None))

    def time_dex_stage(self, old, patch):
        """Times the installer's dex stage without compilation: once in a new JVM, including JVM
        startup, and as the median of several runs in a warm JVM."""
        with tempfile.TemporaryDirectory() as directory:
            start = time.perf_counter()
            cold = self.install(old, patch, directory, ["dex"])
            cold_seconds = time.perf_counter() - start
            warm = self.install(old, patch, directory, ["dex"] * (WARM_UP_RUNS + WARM_RUNS))
        return DexStage(cold_seconds, int(cold["peak_kib"][0]) << 10,
                        statistics.median(map(float, warm["seconds"][WARM_UP_RUNS:])))
