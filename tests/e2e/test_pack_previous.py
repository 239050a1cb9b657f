"""`patchctl pack --previous`."""

from packing import format_class, format_method

from support.sample import NEW, OLD, assemble_dex

SERVICE = "META-INF/services/com.example.sample.Service"


def pack_previous(packer, base, *options):
    """Packs patch 1, and returns the options that check patch 2 against it."""
    packer.assert_packs(base, *options)
    packer.number = 2
    return "--previous", packer.write_file(packer.bundle.read_bytes(), "1.patchd")


def create_cart(first=0, second=0, *members):
    return format_class(
        "app/Cart",
        format_method("first()V", f"const v0, {first}"),
        format_method("second()V", f"const v0, {second}"),
        *members,
    )


def create_app(*classes):
    return OLD.copy_with(entries={"classes3.dex": assemble_dex(*classes)})


def test_each_reverted_change_is_named(packer):
    entries = {"assets/notice.txt": None, "assets/new.txt": "new", SERVICE: "changed"}
    previous = pack_previous(packer, OLD, "--fixed", NEW.copy_with(entries=entries))
    unrelated = OLD.copy_with(german_greeting="Hallo")
    assert packer.get_refusals(OLD, "--fixed", unrelated, *previous) == [
        f"patch 1 {change}, and this patch does not"
        for change in [
            "changes com.example.sample.Answer.get()I",
            f"changes {SERVICE}",
            "removes assets/notice.txt",
            "changes lib/x86_64/libsample.so",
            "adds assets/new.txt",
            "changes a value of string/greeting (0x7f010000)",
        ]
    ]
    assert packer.check_names == {"previous"}
    assert packer.assert_packs(OLD, "--fixed", unrelated, *previous, "--allow", "previous")
    revised = NEW.copy_with(answer=43, german_greeting="Hallo", entries=entries)
    assert packer.assert_packs(OLD, "--fixed", revised, *previous)


def test_methods_of_one_class_are_compared_across_sources(packer):
    base = create_app(create_cart(), format_class("app/Obsolete"))
    override = format_method("onPause()V")
    previous = pack_previous(packer, base, "--fixed", create_app(
        create_cart(1, 0, override, format_method("static helper()V"))))
    assert packer.get_refusals(base, "--dex", assemble_dex(create_cart(0, 2)), *previous) == [
        f"patch 1 {change}, and this patch does not"
        for change in [
            "changes app.Cart.first()V",
            "adds app.Cart.onPause()V",
            "removes the class app.Obsolete",
        ]
    ]
    assert packer.assert_packs(base, "--fixed", create_app(create_cart(1, 2, override)), *previous)


def test_an_instant_fix_is_a_change(packer):
    base = create_app(create_cart())
    instant = assemble_dex(
        format_class(
            "app/CartFix",
            format_method(
                "first()V",
                '.annotation runtime Lorg/patchd/Replace;\nclazz = "app.Cart"\n'
                'method = "first"\n.end annotation',
            ),
        )
    )
    previous = pack_previous(packer, base, "--instant", instant)
    assert packer.get_refusals(base, "--dex", assemble_dex(create_cart(0, 2)), *previous) == [
        "patch 1 changes app.Cart.first()V, and this patch does not"
    ]
    assert packer.assert_packs(base, "--dex", assemble_dex(create_cart(1, 2)), *previous)
    assert packer.assert_packs(base, "--dex", assemble_dex(create_cart(0, 2)), "--instant", instant,
                               *previous)


def test_splits_are_compared(packer):
    base = OLD.write_splits(packer.directory / "base")
    first = OLD.copy_with(german_greeting="Hallo").write_splits(packer.directory / "first")
    previous = pack_previous(packer, base, "--fixed", first)
    (refusal,) = packer.get_refusals(
        base, "--fixed", NEW.write_splits(packer.directory / "second"), *previous
    )
    assert refusal.startswith("split config.de: patch 1 changes a value of string/greeting")


def test_a_wrong_previous_bundle_is_named(packer):
    _, path = previous = pack_previous(packer, OLD, "--fixed", NEW)
    assert f"{path}: it patches com.example.sample 1, but" in packer.assert_refuses(
        OLD.copy_with(version_code=2), "--fixed", NEW, *previous
    )
    assert f"{path}: it does not rebuild" in packer.assert_refuses(
        OLD.copy_with(answer=7), "--fixed", NEW, *previous
    )
    truncated = packer.write_file(path.read_bytes()[:-1])
    assert f"{truncated}: " in packer.assert_refuses(OLD, "--fixed", NEW, "--previous", truncated)
    packer.number = 1
    assert "--number 1 is not higher" in packer.assert_refuses(OLD, "--fixed", NEW, *previous)
