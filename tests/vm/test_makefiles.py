"""patchd.mk and board.mk under GNU make. images.py covers their default configuration."""
import pytest
from images import DIST, get_make_variables


@pytest.fixture
def config(tmp_path):
    for name in "trusted_keys", "release.key":
        (tmp_path / name).touch()
    return tmp_path


def test_a_secret_key_is_excluded_from_the_image(config):
    copied = {pair.split(":")[1] for pair in get_make_variables(config)["PRODUCT_COPY_FILES"]}
    assert copied == {"system/etc/init/patchd.rc", "system/etc/patchd/NOTICE",
                      "system/etc/patchd/trusted_keys"}


def test_android_11_gets_the_policy_under_its_older_name(config):
    (config / "library_domains").write_text("# system_app\n platform_app \r\n")
    variables = get_make_variables(config, "PLATFORM_SDK_VERSION=30")
    assert variables["SYSTEM_EXT_PRIVATE_SEPOLICY_DIRS"] == []
    assert variables["BOARD_PLAT_PRIVATE_SEPOLICY_DIR"] == [
        f"{DIST}/sepolicy/core", f"{DIST}/sepolicy/libraries/platform_app"]


def test_configuration_errors_stop_the_build(config):
    with pytest.raises(ValueError, match="must be handoff or direct"):
        get_make_variables(config, "PATCHD_MODE=root")
    with pytest.raises(ValueError, match="there is no .*/elsewhere/trusted_keys"):
        get_make_variables(config / "elsewhere")
