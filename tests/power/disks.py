"""A guest whose disk writes are logged, so that the state after a power cut can be replayed.

After a cut, a disk holds all writes before its last flush, and any subset of the later ones.
"""
import random
import struct
import tempfile
import warnings
from contextlib import contextmanager
from pathlib import Path

from support.device import run
from vm.guest import Guest, GuestStopped

SECTOR, BLOCK = 512, 4096
SIZE = 64 << 20
# The mkfs command and mount options. noauto_da_alloc stops ext4 from hiding a missing sync.
FILE_SYSTEMS = {
    "ext4": (["mkfs.ext4", "-q", "-b", BLOCK, "-E", "lazy_itable_init=0"], "noauto_da_alloc"),
    "f2fs": (["mkfs.f2fs", "-q"], "nodiscard"),
}
RECORDED, REPLAYED, TRANSFER_DISK = "/dev/vda", "/dev/vdb", "/dev/vdc"
# A guest command that adds a marker to the write log, by writing past the end of the file system.
MARK = f"dd if=/bin/busybox of={RECORDED} bs={BLOCK} count=1 seek={SIZE // BLOCK} oflag=direct"
# The log has the format of dm-log-writes.
ENTRY = struct.Struct("<QQQ")
FLUSH, DISCARD = 1, 4


def write_blocks(image, blocks):
    with image.open("r+b") as file:
        for offset, data in blocks:
            file.seek(offset)
            file.write(data)


class Machine:
    def __init__(self, directory):
        self.recorded, self.replayed, self.transfer_disk, self.log, self.durable = (
            directory / name for name in ("recorded", "replayed", "transfer", "log", "durable"))
        run("truncate", "-s", SIZE + BLOCK, self.recorded, self.replayed, self.transfer_disk)
        self._boot()

    def _boot(self):
        self.log.write_bytes(bytes(SECTOR))
        self.guest = Guest(
            Path(tempfile.mkdtemp(dir=self.log.parent)),
            "-drive", f"if=virtio,driver=blklogwrites,file.filename={self.recorded},"
                      f"log.driver=file,log.filename={self.log}",
            "-drive", f"if=virtio,format=raw,file={self.replayed}",
            "-drive", f"if=virtio,format=raw,file={self.transfer_disk}")
        # One request at a time, in submission order. In the first fsync after its checkpoint, f2fs
        # sends the flush without waiting for the inode's write, which must not be overtaken.
        self.guest.run("depmod && modprobe -a virtio_pci crc32_generic crc32c_generic ext4 f2fs &&"
                       "modprobe virtio_blk queue_depth=1 && cd /sys/block &&"
                       "echo none >vda/queue/scheduler && test $(cat vda/mq/0/nr_tags) = 1 &&"
                       "for disk in vd?; do mknod /dev/$disk b $(tr : ' ' <$disk/dev); done")
        # Disables periodic writeback, which on a slow host would persist unsynced data.
        self.guest.run("echo 0 >/proc/sys/vm/dirty_writeback_centisecs")

    def _mount(self, disk, mount_point):
        options = FILE_SYSTEMS[self.file_system][1]
        return f"mount -t {self.file_system} -o noatime,nosuid,nodev,{options} {disk} {mount_point}"

    @contextmanager
    def record_writes(self, file_system, root):
        """Copies `root` to the same path in the guest, with data/ on the logged disk."""
        self.file_system = file_system
        self.recorded.write_bytes(b"")
        run("truncate", "-s", SIZE, self.recorded)
        run(*FILE_SYSTEMS[file_system][0], self.recorded)
        run("truncate", "-s", SIZE + BLOCK, self.recorded)
        run("tar", "-c", "-C", root, "-f", self.transfer_disk, ".")
        run("truncate", "-s", SIZE, self.transfer_disk)
        self.guest.run(f"mkdir -p {root}/data && {self._mount(RECORDED, root / 'data')} &&"
                       f"tar -x --numeric-owner -C {root} -f {TRANSFER_DISK} && sync")
        start = self.log.stat().st_size
        run("cp", "--sparse=always", self.recorded, self.durable)
        try:
            yield
            self.entries = self.log.read_bytes()[start:]
        finally:
            self.guest.wait_for(f"umount {root}/data")
            self.guest.run(f"rm -r {root}")

    def _iterate_epochs(self):
        """Yields the blocks written between two flushes, and the marker count before the second."""
        blocks, marks, at = [], 0, 0
        while at < len(self.entries):
            sector, count, flags = ENTRY.unpack_from(self.entries, at)
            size = 0 if flags & DISCARD else count * SECTOR
            at += SECTOR
            if flags & FLUSH and blocks:
                yield blocks, marks
                blocks = []
            elif sector * SECTOR == SIZE:
                marks += 1
            else:
                data = self.entries[at:at + size]
                blocks += [(sector * SECTOR + each, data[each:each + BLOCK])
                           for each in range(0, size, BLOCK)]
            at += size
        yield blocks, marks

    def generate_cuts(self):
        """Simulates a power cut before each logged flush, and at the end of the log.

        All writes since the last flush are lost. A quarter of the cuts are repeated with a random
        half of those writes lost. Yields the cut's name and marker count once the kernel has
        recovered the disk and `transfer_disk` holds its files as a tar archive.
        """
        generator = random.Random(1)
        for flush, (blocks, marks) in enumerate(self._iterate_epochs()):
            self._recover([])
            yield f"after flush {flush}", marks
            if len(blocks) > 1 and generator.random() < 0.25:
                self._recover([block for block in blocks if generator.random() < 0.5])
                yield f"after flush {flush} and some later writes", marks
            write_blocks(self.durable, blocks)

    def _recover(self, persisted_blocks):
        """Retries once in a new guest, because the kernel occasionally hangs in mount. A hang that
        the disk image causes would recur."""
        try:
            self._mount_and_read(persisted_blocks)
        except GuestStopped as stopped:
            warnings.warn(f"the guest stopped {stopped}", stacklevel=2)
            self.guest.close()
            self._boot()
            self._mount_and_read(persisted_blocks)

    def _mount_and_read(self, persisted_blocks):
        run("cp", "--sparse=always", self.durable, self.replayed)
        write_blocks(self.replayed, persisted_blocks)
        self.guest.run(f"{self._mount(REPLAYED, '/mnt')} || exit; tar -c -C /mnt -f /files.tar .;"
                       f"read=$?; umount /mnt &&"
                       f" dd if=/files.tar of={TRANSFER_DISK} bs=4M oflag=direct && exit $read")
