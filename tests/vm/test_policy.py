"""patchd in its SELinux domains. The `vm_device` fixture fails a test on any unexpected denial."""
import dataclasses

import pytest
from images import CAMERA, LAUNCHER, MAIL, NOTES, SETTINGS, SYSTEM_UI
from vm_device import FILES, SOCKET

STORE = "/data/misc/patchd"


def parametrize_images(*images):
    return pytest.mark.parametrize("vm_device", images, indirect=True)


everywhere = parametrize_images("handoff", "direct", "module")


def run_patched(vm_device, app, number):
    """Starts the app, checks its staged files, and returns its patched libraries."""
    started, files = vm_device.run_cold_start(app)
    assert started == number and files
    staged = f"$(find {app.data}/tinker)"
    assert set(vm_device.run(f"labels {staged}").split()) == {app.label}
    assert set(vm_device.run(f"stat -c %u {staged}").split()) == {str(app.uid)}
    return [path for path in files if path.endswith(".so")]


def assert_denied(vm_device, result, *words):
    assert result[0] != 0, result[1]
    denials = vm_device.read_denials()
    assert any(all(word in line for word in words) for line in denials), (result, denials)


@everywhere
def test_patch_lifecycle(vm_device):
    pid = vm_device.get_daemon_pid()
    assert vm_device.run(f"cat /proc/{pid}/attr/current").strip("\0") == "u:r:patchd:s0"
    vm_device.push("mail.1")
    assert (vm_device.get_states(MAIL)
            == {1: "ready" if vm_device.image.name == "handoff" else "staged"})
    [library] = run_patched(vm_device, MAIL, 1)
    assert vm_device.run_as_app(MAIL, f"/bin/load {library}") == (0, "")
    assert vm_device.get_states(MAIL) == {1: "confirmed"}

    status, output = vm_device.run_patchctl("doctor", "shell")
    assert status == 0, output
    assert "patchd: release" in vm_device.run("cat /logcat")

    vm_device.run(f"rm -r {MAIL.data}/*")
    run_patched(vm_device, MAIL, 1)
    vm_device.add_user(10)
    second = dataclasses.replace(MAIL, user=10)
    vm_device.make_data(second)
    run_patched(vm_device, second, 1)

    update = dataclasses.replace(MAIL, code="/data/app/~~d/com.example.mail-e/base.apk")
    vm_device.make_directory("/data/app/vmdl7.tmp", "apk_tmp_file")
    vm_device.install(update)
    vm_device.write_packages()
    vm_device.run("rm -r /data/app/~~a")
    run_patched(vm_device, update, 1)

    vm_device.push("mail.revoke")
    assert vm_device.run_cold_start(update) == (0, [])
    vm_device.guest.wait_for(f"[ -z \"$(ls {STORE}/cache)\" ]")
    assert vm_device.get_daemon_pid() == pid


@everywhere
def test_apps_on_other_partitions(vm_device):
    for app in NOTES, LAUNCHER:
        vm_device.push(f"{app.name}.1")
        [library] = run_patched(vm_device, app, 1)
        assert vm_device.run_as_app(app, f"/bin/load {library}") == (0, "")
    status, output = vm_device.run_patchctl("push camera.1")
    if vm_device.image.name == "handoff":
        assert status == 1 and "vendor apps need direct mode" in output
    else:
        run_patched(vm_device, CAMERA, 1)


@parametrize_images("handoff", "direct")
def test_selinux_denies_access_that_file_modes_allow(vm_device):
    vm_device.push("mail.1")
    [library] = run_patched(vm_device, MAIL, 1)
    vm_device.run(f"chmod -R a+rX {MAIL.data} {STORE}")
    assert vm_device.run_as_app(MAIL, f"/bin/wc -c {library}")[0] == 0
    assert_denied(vm_device, vm_device.run_as_app(NOTES, f"/bin/cat {library}"), NOTES.level,
                  MAIL.label)
    assert_denied(vm_device, vm_device.run_as_app(MAIL, f"/bin/cat {STORE}/patchd.db"),
                  "patchd_data_file")

    isolated = dataclasses.replace(MAIL, domain="isolated_app")
    ask = f"/system/bin/patchctl status --socket {SOCKET}"
    assert_denied(vm_device, vm_device.run_as_app(isolated, ask), "isolated_app", "patchd_socket")
    status, output = vm_device.run_as_app(NOTES, ask)
    assert status == 0 and MAIL.package not in output

    vm_device.run(
        "cp /bin/busybox /system/bin/cat; chcon u:object_r:patchd_exec:s0 /system/bin/cat")
    worker = "runas u:r:patchd_worker:s0 1000 1000 /system/bin/cat {} >/dev/null 2>&1"
    vm_device.run(worker.format(MAIL.code))
    assert_denied(vm_device, vm_device.guest.try_run(worker.format(f"{STORE}/patchd.db")),
                  "patchd_worker", "patchd.db")


@parametrize_images("handoff")
def test_an_app_cannot_open_the_cache_even_if_file_modes_allow_it(vm_device):
    vm_device.push("mail.1")
    cached = vm_device.run(f"find {STORE}/cache -name '*.so'")
    vm_device.run(f"ln {cached} /data/linked && chmod 0644 /data/linked")
    assert_denied(vm_device, vm_device.run_as_app(NOTES, "/bin/cat /data/linked"), "{ open }",
                  "patchd_cache")


@parametrize_images("handoff")
def test_the_system_uid_is_an_operator_only_in_a_listed_domain(vm_device):
    push = f"/system/bin/patchctl push {FILES}/mail.1 --socket {SOCKET}"
    status, output = vm_device.run_as_app(SETTINGS, push)
    assert status == 1 and "not an operator" in output
    vm_device.run("echo system_app >/system/etc/patchd/operator_domains")
    assert vm_device.run_as_app(SETTINGS, push)[0] == 0


@parametrize_images("handoff", "direct")
def test_platform_and_system_apps_are_refused_only_libraries(vm_device):
    for app in SYSTEM_UI, SETTINGS:
        status, output = vm_device.run_patchctl(f"push {app.name}.1")
        assert status == 1 and app.domain in output and "--exclude" in output
        vm_device.push(f"{app.name}.2")
        assert run_patched(vm_device, app, 2) == []
        # The policy does forbid what the daemon refused.
        record = f"{app.data}/tinker/patchd.record"
        assert_denied(vm_device, vm_device.run_as_app(app, f"/bin/load {record}"), "{ execute }")


@parametrize_images("libraries")
def test_library_domains_allows_patched_libraries(vm_device):
    for app in SYSTEM_UI, SETTINGS:
        vm_device.push(f"{app.name}.1")
        [library] = run_patched(vm_device, app, 1)
        assert vm_device.run_as_app(app, f"/bin/load {library}") == (0, "")
