"""Resource ids of builds whose resource names are collapsed or obfuscated."""

import string

from packing import generate_mutations, run_ctl, run_failing_ctl

from support.device import run
from support.sample import OLD, format_strings_xml
from support.wire import encode_field

WORDS = ["Accept", "Back", "Cancel", "Delete", "Edit"]
INSERTED_WORDS = [*WORDS[:3], "Copy", *WORDS[3:]]
PACKAGE = OLD.package


def create_obfuscated_app(values):
    """Names the strings a, b, c, ... in id order, as AndResGuard does."""
    return OLD.copy_with(resources={
        "values/more.xml": format_strings_xml(**dict(zip(string.ascii_lowercase, values)))})


def format_mapping(names):
    lines = [
        f"    {PACKAGE}.R.string.{name.lower()} -> {PACKAGE}.R.string.{letter}\n"
        for letter, name in zip(string.ascii_lowercase, names)
    ]
    return (
        "res path mapping:\n    res/raw -> r/a\n\n\nres id mapping:\n" + "".join(lines)
    ).encode()


def collapse_names(packer, app):
    path = packer.write_file(app)
    run("aapt2", "optimize", "--enable-resource-obfuscation", "-o", f"{path}.apk", path)
    return f"{path}.apk"


def test_obfuscated_resources_are_matched_by_contents(packer):
    ids = f"{PACKAGE}:string/greeting = 0x7f010000\n{PACKAGE}:string/label = 0x7f010001\n"

    def create_app(values):
        return create_obfuscated_app(values).copy_with(stable_ids=ids)

    base = create_app(WORDS)
    assert packer.get_refusals(base, "--fixed", create_app(INSERTED_WORDS)) == [
        "the resource id of string/d moved from 0x7f010005 to 0x7f010006",
        "the resource id of string/e moved from 0x7f010006 to 0x7f010007",
    ]
    assert packer.check_names == {"resource-ids"}
    assert len(packer.get_refusals(base, "--fixed", create_app(WORDS[1:]))) == 4
    for values in (
        ["Agree", *WORDS[1:]],
        [*WORDS, "Back"],
        ["Agree", *WORDS[1:], "Accept"],
        WORDS[:-1],
    ):
        assert packer.assert_packs(base, "--fixed", create_app(values))


def test_files_that_move_under_an_identical_table_are_refused(packer):
    def create_app(contents):
        return OLD.copy_with(resources={f"raw/{name}.txt": text
                                        for name, text in zip("abc", contents)})

    assert packer.get_refusals(create_app("XYZ"), "--fixed", create_app("WXY")) == [
        "the resource id of raw/a moved from 0x7f010000 to 0x7f010001",
        "the resource id of raw/b moved from 0x7f010001 to 0x7f010002",
    ]


def test_original_names_may_swap_their_values(packer):
    base = OLD.copy_with(resources={"values/more.xml": format_strings_xml(yes="No", no="Yes")})
    assert packer.assert_packs(base, "--fixed", OLD.copy_with(
        resources={"values/more.xml": format_strings_xml(yes="Yes", no="No")}))


def test_view_ids_are_matched_through_their_references(packer):
    def create_apk(*extra_ids):
        layout = (
            '<View xmlns:android="http://schemas.android.com/apk/res/android" '
            'android:id="@+id/main"/>'
        )
        items = "".join(f'<item type="id" name="{name}"/>' for name in extra_ids)
        return collapse_names(
            packer,
            OLD.copy_with(
                resources={
                    "layout/screen.xml": layout,
                    "values/ids.xml": f"<resources>{items}</resources>",
                }
            ),
        )

    assert packer.assert_packs(create_apk(), "--fixed", create_apk("toolbar"))
    (refusal,) = packer.get_refusals(create_apk(), "--fixed", create_apk("button"))
    assert refusal.endswith("moved from 0x7f010000 to 0x7f010001")


def test_mappings_make_the_check_exact(packer):
    base, swapped = (
        create_obfuscated_app(WORDS),
        create_obfuscated_app(["Back", "Accept", *WORDS[2:]]),
    )
    assert len(packer.get_refusals(base, "--fixed", swapped)) == 2
    options = ["--resource-mapping", format_mapping(WORDS), "--fixed-resource-mapping"]
    assert packer.assert_packs(base, "--fixed", swapped, *options, format_mapping(WORDS))
    assert "obfuscated" not in packer.output
    assert packer.get_refusals(
        base,
        "--fixed",
        create_obfuscated_app([*WORDS[:4], "Exit"]),
        *options,
        format_mapping([*WORDS[:4], "Exit"]),
    ) == ["the resource id 0x7f010004 moved from string/edit to string/exit"]
    for values, cause in (INSERTED_WORDS, "does not list string/f"), (WORDS[1:], "has no string/e"):
        output = packer.assert_refuses(
            base, "--fixed", create_obfuscated_app(values), *options, format_mapping(WORDS)
        )
        assert "is not the resource mapping of" in output and cause in output


def test_stable_ids_prints_the_original_names(packer):
    apk = packer.write_file(create_obfuscated_app(WORDS))
    assert "names are obfuscated: give --resource-mapping" in run_failing_ctl("stable-ids", apk)
    original = OLD.copy_with(
        resources={"values/more.xml": format_strings_xml(**{word.lower(): word for word in WORDS})}
    )
    expected = run_ctl("stable-ids", packer.write_file(original)).stdout
    with_ids = "res id mapping:\n" + "".join(
        f"\t0x7f01000{i} : {PACKAGE}.R.string.{word.lower()} -> {PACKAGE}.R.string.{'abcde'[i]}\n"
        for i, word in enumerate(WORDS)
    )
    from_windows = b"\xef\xbb\xbf" + format_mapping(WORDS).replace(b"\n", b"\r\n")
    with_cr = format_mapping(WORDS).replace(b"\n", b"\r")
    for mapping in from_windows, with_cr, with_ids.encode(), expected.encode():
        assert (run_ctl("stable-ids", apk, "--resource-mapping", packer.write_file(mapping)).stdout
                == expected)
    path = packer.write_file(b"res id mapping:\nhello\n")
    assert (f"{path}: line 2 is neither"
            in run_failing_ctl("stable-ids", apk, "--resource-mapping", path))


def test_stable_ids_reads_the_obfuscation_map_of_aapt2(packer):
    varint_ids = b"\x80\x80\x84\xf8\x07", b"\x81\x80\x84\xf8\x07"  # 0x7f010000 and 0x7f010001
    names = b"".join(
        encode_field(1, b"\x08" + varint + encode_field(2, name))
        for varint, name in zip(varint_ids, [b"greeting", b"app:string/label"])
    )
    mapping = packer.write_file(encode_field(1, b"") + encode_field(2, names))
    output = run_ctl("stable-ids", collapse_names(packer, OLD), "--resource-mapping",
                     mapping).stdout
    assert output == run_ctl("stable-ids", packer.write_file(OLD)).stdout


def test_mutated_mappings_are_read_or_refused(packer):
    apk = packer.write_file(create_obfuscated_app(WORDS))
    statuses = {
        run_ctl("stable-ids", apk, "--resource-mapping", packer.write_file(mapping),
                check=False).returncode
        for mapping in generate_mutations(format_mapping(WORDS), 60)
    }
    assert statuses == {0, 1}
