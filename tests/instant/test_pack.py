"""The inputs that `pack --instant` accepts and refuses."""
import subprocess

import pytest

from art.app_runtime import add_entries
from support import sample
from support.device import get_program_path, run

MAPPING = """\ufeff# compiler: R8
# pg_map_id: 1234abc
com.example.shop.Price -> com.example.shop.Cart$Aa:
# {"id":"sourceFile","fileName":"Price.java"}
    int cents -> a
    1:3:int plus(com.example.shop.Price):10:12 -> a
      # {"id":"com.android.tools.r8.residualsignature","signature":"(Lcom/example/shop/Cart$Aa;)I"}
    1:1:int tax():20:20 -> b
"""
INLINED = """    2:2:int plus(com.example.shop.Price):10:10 -> b
    2:2:int tax():21 -> b
"""


@pytest.fixture
def pack(shop, tmp_path):
    """Returns the finished process."""
    def pack(fix, *options, mapping=None, base=None):
        if mapping:
            (tmp_path / "mapping.txt").write_text(mapping)
            options += ("--mapping", tmp_path / "mapping.txt")
        return run(get_program_path("patchctl"), "pack", "--unsigned", "--number", 1, "--base",
                   base or shop.apk, "--instant", fix, "-o", tmp_path / "out", *options,
                   check=False)
    return pack


def start_with(shop, device, bundle):
    app = device.install(shop.build)
    device.push(bundle)
    return shop.start(device, app)


def test_an_apatch_file_is_accepted(shop, handoff, publisher, tmp_path):
    apatch = tmp_path / "fix.apatch"
    sample.write_entries(apatch, {
        "classes.dex": shop.dex("CartCopy").read_bytes(),
        "META-INF/PATCH.MF": b"Patch-Name: fix\r\nPatch-Classes: com.example.shop.CartCopy\r\n"})
    bundle = publisher.pack(shop.apk, None, 1, "--instant", apatch)
    assert start_with(shop, handoff, bundle).answers == "45"


def test_an_obfuscated_base(shop, handoff, publisher, tmp_path):
    (tmp_path / "mapping.txt").write_text(MAPPING, newline="\r\n")
    bundle = shop.pack(publisher, "Renamed", 1, "--mapping", tmp_path / "mapping.txt")
    assert start_with(shop, handoff, bundle).ask("renamed") == "41"


def test_the_plan_names_the_callers_that_may_have_inlined_a_target(shop, direct, publisher):
    start_with(shop, direct, shop.pack(publisher, "Every", 1))
    plan, = direct.root.glob("data/**/tinker/patch-*/instant/plan")
    text = subprocess.run(["protoc", "--decode_raw"], input=plan.read_bytes(), check=True,
                          capture_output=True).stdout.decode()
    callers = "".join(part.partition("\n}")[0] for part in text.split("\n3 {")[1:])
    # `late` calls a small method that calls a target.
    for name in ("calls", "reveal", "late"):
        assert f'"{name}"' in callers
    assert '"collect"' not in callers


def test_refusals_name_the_method(shop, pack):
    result = pack(shop.dex("Refused"))
    assert result.returncode != 0
    for words in (
            "Cart.absent() cannot be replaced: the base has no such method",
            "Cart.total() cannot be replaced: the base's method of that name has other parameters",
            "Cart.answer() cannot be replaced: it is static in the base",
            "Cart.fee() cannot be replaced: its class only inherits it",
            "Cart.<init>() cannot be replaced: a constructor",
            "Cart.label() cannot be replaced: the fix replaces it twice",
            "Trolley.push() cannot be replaced: the base has no such class",
            "writes com.example.shop.Cart.limit, which is final",
            "uses com.example.shop.Cart.extra, which the base lacks",
            "uses com.example.shop.Cart.sold, which is static in the base",
            "runs com.example.shop.Cart$Lazy.<clinit>() early",
            "Cart$Order.number, which changes the serialized form"):
        assert words in result.stderr


def test_methods_that_r8_changed_are_refused(shop, pack):
    fix = shop.dex("Renamed")
    assert "old body in com.example.shop.Price.tax" in pack(fix, mapping=MAPPING + INLINED).stderr
    renamed_mapping = MAPPING.replace("int plus", "int minus") + INLINED
    assert ("R8 inlined it away, into com.example.shop.Price.tax"
            in pack(fix, mapping=renamed_mapping).stderr)
    reshaped = MAPPING.replace("(Lcom/example/shop/Cart$Aa;)I", "()I")
    assert "R8 changed its signature" in pack(fix, mapping=reshaped).stderr
    assert "line 1 is not one of R8's" in pack(fix, mapping="hello\n").stderr


def test_a_base_from_r8_needs_its_own_mapping(shop, pack, tmp_path):
    marker = sample.assemble_dex(
        '.class LMarker;\n.super Ljava/lang/Object;\n.field static final M:'
        'Ljava/lang/String; = "~~R8{\\"pg-map-id\\":\\"1234abc\\"}"')
    base = add_entries(shop.build, {"classes4.dex": marker}).write(tmp_path / "base.apk")
    assert "give --mapping" in pack(shop.dex("Next"), base=base).stderr
    assert pack(shop.dex("Renamed"), base=base, mapping=MAPPING).returncode == 0
    other = MAPPING.replace("1234abc", "7654321")
    assert "another build's mapping" in pack(shop.dex("Renamed"), base=base, mapping=other).stderr


def test_a_corrupt_or_wrong_file_gets_an_error(shop, pack, tmp_path):
    assert "has the annotation" in pack(shop.apk).stderr
    whole = shop.dex("Every").read_bytes()
    for at in range(0, len(whole), 29):
        (tmp_path / "bad.dex").write_bytes(whole[:at] + b"\xff" + whole[at + 1:])
        assert pack(tmp_path / "bad.dex").returncode in (0, 1)
