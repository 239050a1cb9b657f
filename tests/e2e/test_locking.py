"""A user whose storage is encrypted with fscrypt, and whose key Android evicts."""
import fcntl
import os
import shutil
import struct

import pytest

from support.device import SYSTEM, make_directory, run, wait_until
from support.sample import OLD

# From linux/fscrypt.h.
ADD_KEY, REMOVE_KEY, SET_POLICY = 0xC0506617, 0xC0406618, 0x800C6613
BY_IDENTIFIER, POLICY_V2, AES_256_XTS, AES_256_CTS, FILES_BUSY = 2, 2, 1, 4, 1
USER = 10


def call_ioctl(path, request, argument):
    argument, fd = bytearray(argument), os.open(path, os.O_RDONLY)
    try:
        fcntl.ioctl(fd, request, argument)
    finally:
        os.close(fd)
    return argument


class Profile:
    def __init__(self, mount):
        self.mount = mount
        self.unlock()
        call_ioctl(make_directory(mount / str(USER), 0o771, SYSTEM), SET_POLICY,
                   struct.pack("BBBB4x16s", POLICY_V2, AES_256_XTS, AES_256_CTS, 0, self.key))

    def unlock(self):
        request = struct.pack("I36xI36x64s", BY_IDENTIFIER, 64, b"k" * 64)
        self.key = bytes(call_ioctl(self.mount, ADD_KEY, request)[8:24])

    def lock(self):
        """Evicts the key. Returns True if no open file or directory remained readable."""
        answer = call_ioctl(self.mount, REMOVE_KEY,
                            struct.pack("I4x32s24x", BY_IDENTIFIER, self.key))
        return not struct.unpack_from("I", answer, 40)[0] & FILES_BUSY


@pytest.fixture
def profile(direct, tmp_path):
    direct.stop()
    mount = direct.root / "data/user"
    run("mkfs.ext4", "-q", "-b", "4096", "-O", "encrypt", tmp_path / "image", "32M")
    run("mount", "-o", "loop", tmp_path / "image", mount)
    try:
        made = Profile(mount)
        direct.add_user(USER)
        direct.start()
        yield made
    finally:
        run("umount", "--lazy", mount)


def test_the_daemon_lets_a_user_lock_and_patches_it_after_the_unlock(direct, profile, fix):
    app = direct.install(OLD)
    direct.push(fix(1))
    assert direct.get_state(1, USER) == "staged"
    direct.wait_until_idle()
    assert profile.lock()
    assert app.package not in os.listdir(profile.mount / str(USER))

    direct.push(fix(2))
    assert "failed" not in direct.get_log()
    profile.unlock()
    direct.wait_for_state(2, "staged", USER)
    assert direct.run_app(app, USER) == 2


def test_clearing_encrypted_storage_is_detected(direct, profile, fix):
    app = direct.install(OLD)
    direct.push(fix(1))
    direct.wait_until_idle()
    shutil.rmtree(direct.get_data_dir(app, USER) / "tinker")
    wait_until(lambda: direct.list_patch_dirs(app, USER), "the patch to come back")
