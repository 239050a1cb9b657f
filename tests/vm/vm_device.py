"""Sets up the guest like Android, and runs programs in Android's SELinux domains."""
import json
import re

from images import APPS

PROPERTIES = {"ro.build.version.sdk": "35", "ro.product.cpu.abilist": "x86_64,x86"}
IDS = {"root": "0", "system": "1000", "package_info": "1032"}
FILES = "/data/local/tmp"
SOCKET = "/dev/socket/patchd"
MODULE, MODULE_UPDATE = "/data/adb/modules/patchd", "/data/adb/modules_update/patchd"


def format_label(kind):
    return f"u:object_r:{kind}:s0"


class VmDevice:
    """A freshly booted device with the apps installed. patchd is not started."""

    def __init__(self, guest, image):
        self.guest, self.image = guest, image
        self.run = guest.run
        self.run(f"cat /{image.name}/policy | dd of=/sys/fs/selinux/load bs=16M iflag=fullblock")
        self.run(
            f"chcon -R {format_label('system_file')} /bin; chcon {format_label('device')} /dev;"
            f"chcon {format_label('null_device')} /dev/null;"
            f"chcon {format_label('random_device')} /dev/random /dev/urandom; touch /sentinel")
        self.run("for part in system vendor mnt; do mount -t tmpfs -o mode=0755 tmpfs /$part; done;"
                 "mount -t tmpfs -o nosuid tmpfs /data")
        self.run(
            f"chcon {format_label('system_file')} /system;"
            f" chcon {format_label('vendor_file')} /vendor;"
            "mkdir /system/bin; cp /files/app /files/patchctl /system/bin;"
            "ln -s /bin/busybox /system/bin/rm")
        self.make_directory("/dev/socket", "socket_device", 0, 0o755)
        self.make_directory("/vendor/app", "vendor_app_file", 0, 0o755)
        self.make_directory("/mnt/expand", "mnt_expand_file")
        self.make_directory("/data /data/system /data/misc /data/local /mnt/expand/card")
        self.make_directory("/data/app /mnt/expand/card/app", "apk_data_file")
        self.make_directory("/data/user /data/user_de", "system_userdir_file", mode=0o511)
        self.make_directory("/data/adb", "adb_data_file", 0, 0o700)
        self.make_directory(FILES, "shell_data_file", 2000)
        self.run(f"cp /files/*.[12] /files/*.revoke {FILES};"
                 rf"printf 'start 0 60000\nreport 1\n' >{FILES}/calls")
        # The layout up to Android 10.
        self.make_directory("/data/data /data/user_de/0")
        self.run(
            f"ln -s /data/data /data/user/0 &&"
            f" chcon {format_label('system_data_file')} /data/user/0")
        for app in APPS:
            self.install(app)
            self.make_data(app)
        self.write_packages()
        self.services = [guest.start(
            f"runas u:r:kernel:s0 0 0 /bin/logd /dev/socket/logdw"
            f" {format_label('logdw_socket')} 0222",
            "/logcat")]
        self.run("echo 1 >/sys/fs/selinux/enforce; dmesg -c >/dev/null")

    def shut_down(self):
        for pid in reversed(self.services):
            self.guest.try_run(f"kill -- -{pid}")
        self.guest.wait_for("! pidof patchd")
        self.run("umount -l /system /vendor /mnt /data; rm -rf /dev/socket")

    def make_directory(self, paths, kind="system_data_file", owner=1000, mode=0o771):
        self.run(f"mkdir -p {paths} && chown {owner}:{owner} {paths} && chmod {mode:o} {paths} &&"
                 f"chcon {format_label(kind)} {paths}")

    def add_user(self, user):
        self.make_directory(f"/data/user/{user} /data/user_de/{user}")

    def install(self, app):
        self.run(f"mkdir -p $(dirname {app.code}) && cp /files/{app.name}.apk {app.code}")

    def make_data(self, app):
        """Labels the directories before renaming them into place, so that the daemon causes no
        denial."""
        self.run(f"for path in {app.data.replace('/user/', '/user_de/')} {app.data}; do "
                 f"mkdir -m 0700 /data/new && chcon {app.label} /data/new &&"
                 f"chown {app.uid}:{app.uid} /data/new && mv /data/new $path || exit; done")

    def write_packages(self):
        lines = "".join(rf"{app.package} {app.uid} 0 {app.data} {app.seinfo}:targetSdkVersion=35"
                        r" none 0 1\n" for app in APPS)
        self.run(f"cd /data/system && printf '{lines}' >list && chown 1000:1032 list &&"
                 f"chmod 0640 list && chcon {format_label('packages_list_file')} list &&"
                 "mv list packages.list")

    def _get_context(self, path):
        entries = map(str.split, (self.image / "file_contexts").read_text().splitlines())
        return [context for pattern, context in entries if re.fullmatch(pattern, path)][-1]

    def start_service(self):
        """Starts patchd as init would, from the image's patchd.rc and file_contexts."""
        self.run(f"cp -r /{self.image.name}/system / &&"
                 f"chcon {self._get_context('/system/bin/patchd')} /system/bin/patchd")
        script = (self.image / "system/etc/init/patchd.rc").read_text().replace("\\\n", "")
        script = re.sub(r"\${(.*?)}", lambda name: PROPERTIES[name[1]], script)
        settings = {words[0]: words[1:] for words in map(str.split, script.splitlines()) if words}
        path, mode, owner, group = settings["mkdir"]
        self.run(f"mkdir -m {mode} {path} && chown {IDS[owner]}:{IDS[group]} {path} &&"
                 f"chcon {self._get_context(path)} {path}")
        socket = "/dev/socket/" + settings["socket"][0]
        self.services.append(self.guest.start(
            f"listen u:r:patchd:s0 {socket} {self._get_context(socket)} {settings['socket'][2]} "
            f"/bin/runas u:r:init:s0 {IDS[settings['user'][0]]}"
            f" {','.join(map(IDS.get, settings['group']))}"
            f" /bin/execute {' '.join(settings['service'][1:])}"))
        self.wait_for_daemon()

    def install_module(self, architecture="x64"):
        """Installs the zip as the installers of Magisk and KernelSU do."""
        return self.guest.try_run(
            f"ARCH={architecture} API=35 MODPATH={MODULE_UPDATE}; . /files/installer.sh")

    def start_module(self):
        status, output = self.install_module()
        assert status == 0, output
        self.run(f"mkdir /data/adb/modules && mv {MODULE_UPDATE} {MODULE} &&"
                 f"cp /module/trusted_keys {MODULE}/etc")
        cases = "".join(f"{name}) echo {value};;" for name, value in PROPERTIES.items())
        self.run(f"echo 'case $1 in {cases} esac' >/bin/getprop && chmod +x /bin/getprop")
        self.services.append(self.guest.start(f"sh {MODULE}/service.sh", "/service.log"))
        self.wait_for_daemon()

    def wait_for_daemon(self):
        self.guest.wait_for(f"/system/bin/patchctl status --socket {SOCKET}")

    def get_daemon_pid(self):
        return self.run("pidof patchd | xargs -n 1 | sort -n | head -n 1")

    def run_as_app(self, app, command):
        return self.guest.try_run(
            f"runas u:r:{app.domain}:{app.level} {app.uid} {app.uid} {command}")

    def run_cold_start(self, app):
        """Runs one confirmed start. Returns the patch number and its files."""
        data_directories = f"{app.data} {app.data.replace('/user/', '/user_de/')}"
        status, output = self.run_as_app(
            app,
            f"/system/bin/app {SOCKET} {app.package} {data_directories} {app.code} <{FILES}/calls")
        started, reported = output.split("\n")
        code, note, _, number, _, *files = started.split("\t")
        assert (status, code, note, reported) == (0, "0", "", "0"), output
        return int(number), files

    def run_patchctl(self, arguments, domain="adbd", uid=2000):
        return self.guest.try_run(f"cd {FILES}; runas u:r:{domain}:s0 {uid} {uid} "
                                  f"/system/bin/patchctl {arguments} --socket {SOCKET}")

    def push(self, name):
        status, output = self.run_patchctl(f"push {name}")
        assert status == 0, output

    def get_states(self, app):
        rows = json.loads(self.run_patchctl(f"status {app.package} --json", "shell")[1])["patches"]
        return {row["number"]: row["state"] for row in rows}

    def read_denials(self):
        """Returns the SELinux denials since the last call. A deliberate denial marks the end of the
        queue."""
        self.guest.try_run("runas u:r:isolated_app:s0 99000 99000 /bin/load /sentinel")
        self.guest.wait_for("dmesg | grep -q 'denied.*sentinel'")
        return [line for line in self.run("dmesg -c").splitlines()
                if re.search("avc: +denied|SELINUX_ERR|type=1401", line) and "sentinel" not in line]
