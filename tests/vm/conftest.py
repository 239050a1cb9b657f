import pytest
from guest import Guest
from images import write_images
from vm_device import VmDevice


@pytest.fixture(scope="session")
def root(tmp_path_factory, publisher):
    directory = tmp_path_factory.mktemp("guest")
    write_images(directory, publisher)
    return directory


@pytest.fixture(scope="session")
def guest(root):
    running = Guest(root)
    yield running
    running.close()


@pytest.fixture
def vm_device(request, root, guest):
    """A device with patchd installed from the image `request.param`. Any SELinux denial fails the
    test."""
    booted = VmDevice(guest, root / request.param)
    try:
        booted.start_module() if request.param == "module" else booted.start_service()
        yield booted
    finally:
        denials = booted.read_denials()
        print(booted.run("cat /logcat"), *denials, sep="\n")
        booted.shut_down()
    assert denials == []
