"""A minified release build and its fix: two releases of Jackson (Apache-2.0), shrunk, optimised
and renamed by ProGuard, and compiled by dx. The second keeps the first's names, as a hot fix must.
"""
import tempfile
from pathlib import Path

from support.device import run
from support.java import copy_dependencies, get_java_home

VERSIONS = ("2.12.5", "2.12.6")
JDK_MODULES = ("java.base", "java.xml", "java.sql")
RULES = """
-keep class com.fasterxml.jackson.databind.ObjectMapper { public *; }
-keepattributes *Annotation*,Signature,InnerClasses,EnclosingMethod,SourceFile,LineNumberTable
-repackageclasses -allowaccessmodification -dontpreverify -dontnote -ignorewarnings
"""


def build():
    with tempfile.TemporaryDirectory() as temporary:
        directory = Path(temporary)
        # ProGuard cannot read the JDK's run-time image, and a JDK need not have jmods/.
        run("jimage", "extract", "--dir", directory / "jdk",
            "--include", ",".join(f"regex:/{module}/.*" for module in JDK_MODULES),
            get_java_home() / "lib/modules")
        (directory / "rules").write_text(RULES + "".join(
            f"-libraryjars jdk/{module}(!module-info.class)\n" for module in JDK_MODULES))
        mapping = ("-printmapping", directory / "mapping")
        for version in VERSIONS:
            jars, shrunk = directory / version, directory / f"{version}.jar"
            copy_dependencies(Path(__file__).with_name("minified.xml"), jars,
                              f"-Djackson={version}")
            inputs = [f"-injars {jar}(com/**.class)" for jar in sorted(jars.glob("jackson-*"))]
            run("java", "-cp", jars / "*", "proguard.ProGuard", *inputs, "-outjars", shrunk,
                "-include", directory / "rules", *mapping)
            run("java", "-cp", jars / "*", "com.android.dx.command.Main", "--dex",
                f"--output={directory / version}.dex", shrunk)
            mapping = ("-applymapping", directory / "mapping")
        return [(directory / f"{version}.dex").read_bytes() for version in VERSIONS]
