"""`patchctl pack --dex`: ART's linkage rules, and translation by --mapping."""

import struct
import zlib

import pytest
from packing import format_class, format_method, generate_mutations, run_ctl

from support.device import run
from support.sample import OLD, assemble_dex

TARGET = format_class(
    "app/Target",
    ".field public count:I",
    ".field public static total:I",
    format_method("constructor <init>()V"),
    format_method("static create()V"),
    format_method("update()V"),
    format_method("draw()V"),
)
LISTENER = (
    ".class public abstract interface Lapp/Listener;\n.super Ljava/lang/Object;\n"
    ".method public abstract onEvent()V\n.end method\n"
)
HANDLER = format_class("other/Handler", ".implements Lapp/Listener;", format_method("onEvent()V"))
CALLER = format_class(
    "other/Caller",
    format_method(
        "call()V",
        "new-instance v0, Lapp/Target;",
        "invoke-direct {v0}, Lapp/Target;-><init>()V",
        "invoke-static/range {}, Lapp/Target;->create()V",
        "invoke-virtual {v0}, Lapp/Target;->update()V",
        "iput v1, v0, Lapp/Target;->count:I",
        "sget v1, Lapp/Target;->total:I",
        "invoke-interface {v0}, Lapp/Listener;->onEvent()V",
    ),
)
SUBCLASS = format_class(
    "other/Subclass",
    format_method("draw()V", "invoke-super {p0}, Lapp/Target;->draw()V"),
    parent="app/Target",
)
BASE = OLD.copy_with(entries={"classes3.dex": assemble_dex(TARGET, LISTENER, HANDLER, CALLER,
                                                           SUBCLASS)})


def replace_all(source, *replacements):
    for old, new in replacements:
        assert old in source
        source = source.replace(old, new)
    return source


@pytest.mark.parametrize(
    "classes, expected",
    [
        (
            [
                replace_all(
                    TARGET,
                    ("public static create", "public create"),
                    ("public update", "public static update"),
                    ("public count", "public static count"),
                    ("static total", "total"),
                )
            ],
            [
                "other.Caller uses app.Target.create()V, which is not static",
                "other.Caller uses app.Target.update()V, which is static",
                "other.Caller uses app.Target.count:I, which is static",
                "other.Caller uses app.Target.total:I, which is not static",
            ],
        ),
        (
            [
                replace_all(
                    TARGET,
                    ("public static create", "private static create"),
                    ("public update", "private update"),
                    ("public count", "count"),
                    ("public static total", "protected static total"),
                )
            ],
            [
                "other.Caller uses app.Target.create()V, which is private",
                "other.Caller uses app.Target.update()V, which is private",
                "other.Caller uses app.Target.count:I, which is package-private",
                "other.Caller uses app.Target.total:I, which is protected",
            ],
        ),
        (
            [
                replace_all(
                    TARGET,
                    ("public count", "public final count"),
                    ("public draw", "public final draw"),
                    (".class public", ".class public final"),
                )
            ],
            [
                "other.Caller uses app.Target.count:I, which it writes but is final",
                "other.Subclass extends app.Target, which is final",
                "other.Subclass declares other.Subclass.draw()V, "
                "which overrides a final method of app.Target",
            ],
        ),
        (
            [
                replace_all(TARGET, (".class public", ".class public abstract")),
                replace_all(LISTENER, ("abstract interface", "abstract")),
            ],
            [
                "other.Caller uses app.Target, which it instantiates but is abstract",
                "other.Caller uses app.Listener.onEvent()V, whose class is not an interface",
                "other.Handler implements app.Listener, which is not an interface",
            ],
        ),
        (
            [
                replace_all(LISTENER, (".class public", ".class"))
                + ".method public abstract onClose()V\n.end method"
            ],
            [
                "other.Caller uses app.Listener.onEvent()V, whose class is package-private",
                "other.Handler implements app.Listener, which is package-private",
                "other.Handler inherits app.Listener.onClose()V, which it does not implement",
            ],
        ),
        (
            [
                replace_all(HANDLER, ("public onEvent", "onEvent")),
                replace_all(CALLER, ("invoke-virtual", "invoke-direct")),
            ],
            [
                "other.Handler inherits app.Listener.onEvent()V, "
                "whose implementation is not public",
                "other.Caller uses app.Target.update()V, which is virtual",
            ],
        ),
    ],
    ids=["static", "access", "final", "kind", "interface", "in_fix"],
)
def test_incompatible_changes_are_refused(packer, classes, expected):
    refusals = packer.get_refusals(BASE, "--dex", assemble_dex(*classes))
    assert sorted(line.split(": ")[1] for line in refusals) == sorted(expected)
    assert packer.check_names == {"linkage"}
    assert packer.assert_packs(BASE, "--dex", assemble_dex(*classes), "--allow", "linkage")


def test_compatible_changes_are_packed(packer):
    target = replace_all(
        TARGET,
        ("public draw", "protected draw"),
        ("static total", "static final total"),
        ("static create", "create"),
    )
    caller = replace_all(CALLER, ("invoke-static/range {}", "invoke-virtual {v0}"))
    assert packer.assert_packs(BASE, "--dex",
                               assemble_dex(target, caller, LISTENER + format_method("onClose()V")))


def test_a_violation_that_the_base_already_has_is_ignored(packer):
    target = replace_all(TARGET, ("public update", "private update"))
    base = OLD.copy_with(entries={"classes3.dex": assemble_dex(target, LISTENER, CALLER)})
    assert packer.assert_packs(base, "--dex",
                               assemble_dex(target + "\n" + format_method("added()V")))


# Each pair is a name in the source and its minified name. The renaming reverses their order.
MINIFIED_NAMES = [
    ("app/Cart", "z/b"),
    ("app/Parent", "z/a"),
    ("app/Tag", "a/a"),
    ("alpha", "y"),
    ("beta", "x"),
    ("gamma", "w"),
    ("compute", "v"),
    ("inherited", "u"),
    ("first", "t"),
    ("second", "s"),
]
MAPPING = """app.Cart -> z.b:
    int alpha -> y
    java.lang.String beta -> x
    long gamma -> w
    1:1:void compute(app.Parent,int):7:7 -> v
app.Parent -> z.a:
    void inherited() -> u
app.Tag -> a.a:
    int first() -> t
    java.lang.Class second() -> s
"""
PARENT = format_class("app/Parent", format_method("inherited()V"))
TAG = ".class public abstract interface annotation Lapp/Tag;\n.super Ljava/lang/Object;"
TAG_USE = ".annotation runtime Lapp/Tag;\nfirst = 1\nsecond = Lapp/Cart;\n.end annotation"
CART = format_class(
    "app/Cart",
    TAG_USE,
    ".annotation system Ldalvik/annotation/Signature;\n"
    'value = {"Lapp/Parent<", "Lapp/Cart;", ">;"}\n.end annotation',
    ".field static alpha:I = 7",
    '.field static beta:Ljava/lang/String; = "text"',
    f".field static gamma:J\n{TAG_USE}\n.end field",
    format_method("inherited()V"),
    format_method(
        "compute(Lapp/Parent;I)V",
        TAG_USE,
        f".param p2\n{TAG_USE}\n.end param",
        ".line 7",
        ":start",
        "invoke-virtual {p0}, Lapp/Cart;->inherited()V",
        "new-instance v0, Lapp/Cart$1;",
        "sget v0, Lapp/Cart;->alpha:I",
        ":end",
        ".catch Lapp/Parent; {:start .. :end} :end",
    ),
    parent="app/Parent",
)
NESTED = ".class Lapp/Cart$1;\n.super Ljava/lang/Object;"


def minify(source):
    for name, minified in MINIFIED_NAMES:
        source = source.replace(name, minified)
    return source


def create_minified_base():
    old_cart = format_class("app/Cart", format_method("compute(Lapp/Parent;I)V"),
                            parent="app/Parent")
    return OLD.copy_with(entries={"classes3.dex": assemble_dex(*map(minify,
                                                                    [old_cart, PARENT, TAG]))})


def disassemble(packer, contents):
    path = packer.write_file(contents, "classes.dex")
    run("dexdump", path)  # ART's verifier checks the order of every list.
    run("baksmali", "disassemble", "-o", path.parent, path)
    return {file.name: file.read_text() for file in path.parent.rglob("*.smali")}


def test_source_names_are_translated(packer, direct):
    directory = packer.stage(direct, create_minified_base(), "--dex", assemble_dex(CART, NESTED),
                             "--mapping", MAPPING.encode())
    expected = assemble_dex(minify(CART), minify(NESTED))
    assert disassemble(packer, (directory / "dex/fix.dex").read_bytes()) == disassemble(
        packer, expected
    )


def test_minified_names_are_staged_unchanged(packer, direct):
    fix = assemble_dex(minify(CART), minify(NESTED))
    directory = packer.stage(
        direct, create_minified_base(), "--dex", fix, "--mapping", MAPPING.encode()
    )
    assert (directory / "dex/fix.dex").read_bytes() == fix


def test_untranslatable_fixes_are_refused(packer):
    base, fix = create_minified_base(), assemble_dex(CART, NESTED)
    inlined = (
        MAPPING + "app.Screen -> z.c:\n    1:1:void app.Cart.compute():7:7 -> a\n"
        "    1:1:void show():3 -> a\n"
    )
    (refusal,) = packer.get_refusals(base, "--dex", fix, "--mapping", inlined.encode())
    assert refusal.startswith("app.Cart.compute would keep its old body in app.Screen")
    assert packer.check_names == {"inlining"}
    assert "both the source name" in packer.assert_refuses(
        base, "--dex", fix, "--dex", assemble_dex(minify(PARENT)), "--mapping", MAPPING.encode()
    )
    colliding = assemble_dex(CART + "\n.field static y:I", NESTED)
    assert "would both be named z.b.y" in packer.assert_refuses(
        base, "--dex", colliding, "--mapping", MAPPING.encode()
    )


def test_an_oversized_mapping_is_named(packer):
    path = packer.write_file(b"", "huge-mapping.txt")
    with path.open("wb") as file:
        file.truncate((1 << 30) + 1)
    assert (f"{path} is larger than"
            in packer.assert_refuses(OLD, "--dex", assemble_dex(PARENT), "--mapping", path))


def test_mutated_dex_files_are_translated_or_refused(packer):
    base, original = packer.write_file(create_minified_base()), assemble_dex(CART, NESTED)
    statuses = set()
    for mutated in generate_mutations(original, 80, range(32, len(original))):
        fix = mutated[:8] + struct.pack("<I", zlib.adler32(mutated[12:])) + mutated[12:]
        arguments = packer.get_arguments(base, "--dex", fix, "--mapping", MAPPING.encode(),
                                         "--force")
        statuses.add(run_ctl(*arguments, check=False).returncode)
    assert statuses == {0, 1}
