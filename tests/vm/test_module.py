"""The root module's scripts, under busybox ash."""
import dataclasses

import pytest
from images import MAIL, NOTES
from vm_device import MODULE, MODULE_UPDATE

pytestmark = pytest.mark.parametrize("vm_device", ["module"], indirect=True)
CLEANUP = "/data/adb/service.d/patchd_cleanup.sh"


def disable(vm_device):
    vm_device.run(f"touch {MODULE}/disable; kill {vm_device.get_daemon_pid()}")
    vm_device.guest.wait_for(f"! kill -0 {vm_device.services[-1]}")


def test_the_daemon_is_restarted_until_the_module_is_disabled(vm_device):
    vm_device.push("mail.1")
    killed = vm_device.get_daemon_pid()
    vm_device.run(f"kill -9 {killed}")
    vm_device.wait_for_daemon()
    assert vm_device.get_daemon_pid() != killed
    assert MAIL.package in vm_device.run(f"sh {MODULE}/action.sh")
    disable(vm_device)
    assert vm_device.get_daemon_pid() == ""

    # Simulates a missing sepolicy.rule: the supervisor must stop at its retry delay.
    vm_device.run(f"cd {MODULE} && umount patchd && rm disable &&"
                  "sed -i 's/u:r:patchd:/u:r:unknown:/; s/sleep $delay/exit/' service.sh")
    vm_device.run(f"timeout 20 sh {MODULE}/service.sh; [ $? -ne 143 ]")
    assert vm_device.get_daemon_pid() == ""


def test_an_update_keeps_the_keys_and_an_unsupported_device_is_refused(vm_device):
    assert vm_device.install_module() == (0, "")
    vm_device.run(
        f"cmp /module/trusted_keys {MODULE_UPDATE}/etc/trusted_keys && rm -r {MODULE_UPDATE}")
    assert vm_device.install_module("riscv64") == (1, "! This module has no patchd for riscv64")
    vm_device.run("cp -r /handoff/system/etc /system")
    assert vm_device.install_module() == (1, "! This ROM already has patchd")


def test_uninstall_removes_the_patches_of_each_user_once_unlocked(vm_device):
    vm_device.add_user(10)
    second = dataclasses.replace(MAIL, user=10)
    vm_device.make_data(second)
    vm_device.push("mail.1")
    assert vm_device.run_cold_start(second)[0] == 1
    disable(vm_device)
    ciphertext = "/data/user/10/AAECAwQFBgc"
    vm_device.run(f"mv {second.data} {ciphertext}; touch {MAIL.data}/mine;"
                  f"mkdir {NOTES.data}/tinker; touch {NOTES.data}/tinker/patch.info")

    vm_device.run(f"sh {MODULE}/uninstall.sh; umount {MODULE}/patchd; rm -r {MODULE}")
    vm_device.services.append(vm_device.guest.start(f"sh {CLEANUP}"))
    vm_device.guest.wait_for("[ ! -e /data/adb/patchd_cleanup/0 ]")
    assert vm_device.run(f"ls {MAIL.data}") == "mine"
    vm_device.run(f"[ -e {CLEANUP} ] && mv {ciphertext} {second.data}")
    vm_device.guest.wait_for(f"[ ! -e {CLEANUP} ]")
    left = vm_device.run("find /data -name '*patch*'")
    assert left == f"/data/data/{NOTES.package}/tinker/patch.info"
