import contextlib
import os
import shutil
import tempfile
from pathlib import Path

import pytest

from support.device import Device, make_directory, run
from tinker import tinker_app
from tinker.upstream import Upstream


@pytest.fixture(scope="session")
def public_directory():
    """A directory that an app's uid can read."""
    directory = make_directory(Path(tempfile.mkdtemp(prefix="patchd-")), 0o755)
    yield directory
    shutil.rmtree(directory)


@pytest.fixture(scope="session")
def upstream(public_directory):
    return Upstream(copy_to=public_directory / "upstream")


@pytest.fixture(scope="session")
def base(upstream, public_directory):
    return upstream.sign_apk(tinker_app.OLD.write(public_directory / "base.apk"))


@pytest.fixture(scope="session")
def make_fix(upstream, publisher, base, tmp_path_factory):
    def make(fixed, number, **options):
        directory = tmp_path_factory.mktemp("fix")
        patch = upstream.build_patch(base, fixed.write(directory / "fixed.apk"), directory / "out",
                                     **options)
        return tinker_app.Fix(patch, publisher.pack(base, None, number, "--tinker", patch))
    return make


@pytest.fixture(scope="session")
def first(make_fix):
    return make_fix(tinker_app.NEW, 1)


@pytest.fixture(scope="session")
def second(make_fix):
    return make_fix(tinker_app.NEWER, 2)


@pytest.fixture(scope="session")
def loader_classes(public_directory):
    run(Path(os.environ["PATCHD_ROOT"], "client/android/compile"), public_directory / "loader")
    return public_directory / "loader"


@pytest.fixture
def make_tinker_device(upstream, publisher, base, loader_classes):
    with contextlib.ExitStack() as stack:
        def make(mode="direct", **options):
            device = stack.enter_context(Device(mode, **options))
            device.trust(publisher)
            tinker_device = tinker_app.TinkerDevice(device, upstream, base, loader_classes)
            device.start()
            return tinker_device
        yield make


@pytest.fixture
def tinker_device(make_tinker_device):
    return make_tinker_device()
