"""A real file system on a drive whose power can be cut. It needs root.

The drive is an image file on a loop device. It lies in a second such file system, the platters,
whose page cache is the drive's own cache: a cut takes whatever the drive was not told to flush,
even what was written with O_DIRECT.

With `--real-root` the tests' mounts are private, so none outlives them however they end, and a loop
device frees itself with its mount.
"""

import fcntl
import os
import struct
from contextlib import contextmanager
from pathlib import Path

from harness.processes import run
from harness.waiting import wait_until

# _IOR('X', 125, __u32) is both EXT4_IOC_SHUTDOWN and XFS_IOC_GOINGDOWN.
SHUTDOWN = 0x8004587D
NO_LOG_FLUSH = struct.pack("I", 2)

# The images are sparse.
DRIVE_BYTES = 1 << 30
MAKE = {"ext4": ["mkfs.ext4", "-q", "-b4096", "-m0"], "xfs": ["mkfs.xfs", "-q"]}
# The flushes that ext4 makes by itself would cover for a broker that makes none.
OPTIONS = {"ext4": "loop,commit=600,noinit_itable", "xfs": "loop"}


class _Volume:
    """A new file system in the file `image`, mounted on `path`."""

    def __init__(self, kind, image, size, path):
        self.path = path
        self.image = image
        self._kind = kind
        self.path.mkdir()
        with self.image.open("xb") as file:
            file.truncate(size)
        run(*MAKE[kind], self.image)
        self.mount()

    def mount(self):
        run("mount", "-t", self._kind, "-o", OPTIONS[self._kind], self.image, self.path)

    def unmount(self):
        """A loop device may hold on to an image in it for a moment after its own unmounting."""
        wait_until(lambda: not run("umount", self.path, check=False).returncode, "an unmounting")

    @contextmanager
    def opened(self):
        """A descriptor that is certain to be on this image, and on no other file system."""
        descriptor = os.open(self.path, os.O_RDONLY | os.O_DIRECTORY)
        try:
            device = os.fstat(descriptor).st_dev
            block = Path(f"/sys/dev/block/{os.major(device)}:{os.minor(device)}")
            backing = block / "loop/backing_file"
            if not backing.exists() or not self.image.samefile(backing.read_text().rstrip("\n")):
                raise RuntimeError(f"{self.path} is not on {self.image}, so it is not shut down")
            yield descriptor
        finally:
            os.close(descriptor)


class Disk:
    def __init__(self, kind, folder):
        self.path = folder / "mounted"
        self._platters = _Volume("ext4", folder / "image", 2 * DRIVE_BYTES, folder / "platters")
        self._drive = _Volume(kind, self._platters.path / "image", DRIVE_BYTES, self.path)

    def reboot(self, processes):
        """Power fails and returns. The processes die with it, so they never see the errors of a
        dead file system."""
        with self._platters.opened() as platters, self._drive.opened() as drive:
            for process in processes:
                process.kill()
            # In the other order, ext4's record of its own shutdown would flush the drive.
            fcntl.ioctl(platters, SHUTDOWN, NO_LOG_FLUSH)
            fcntl.ioctl(drive, SHUTDOWN, NO_LOG_FLUSH)
        for process in processes:
            process.wait()
        self._drive.unmount()
        self._platters.unmount()
        self._platters.mount()
        self._drive.mount()

    def fill(self):
        """Takes all free space, and returns the file to delete."""
        ballast, step = self.path / "ballast", DRIVE_BYTES
        with ballast.open("ab") as file:
            while step >= 4096:
                try:
                    os.posix_fallocate(file.fileno(), ballast.stat().st_size, step)
                except OSError:
                    step //= 2
        return ballast

    def discard(self):
        for volume in (self._drive, self._platters):
            run("umount", "--lazy", volume.path, check=False)
        self._platters.image.unlink()
