"""A real file system in an image file, whose power can be cut. It needs root.

With `--real-root` the tests' mounts are private, so none outlives them however they end, and a loop
device frees itself with its mount.
"""

import fcntl
import os
import struct
from contextlib import contextmanager
from pathlib import Path

from harness.processes import run

# _IOR('X', 125, __u32) is both EXT4_IOC_SHUTDOWN and XFS_IOC_GOINGDOWN.
SHUTDOWN = 0x8004587D
NO_LOG_FLUSH = 2

# XFS takes no less than 300 MiB. The image is sparse.
IMAGE_BYTES = 512 << 20
MAKE = {"ext4": ["mkfs.ext4", "-q", "-b4096", "-m0"], "xfs": ["mkfs.xfs", "-q"]}


class Disk:
    def __init__(self, kind, folder):
        self.path = folder / "mounted"
        self._image = folder / "image"
        self.path.mkdir()
        with self._image.open("xb") as image:
            image.truncate(IMAGE_BYTES)
        run(*MAKE[kind], self._image)
        self._mount()

    def _mount(self):
        run("mount", "-o", "loop", self._image, self.path)

    def reboot(self, processes):
        """Power fails and returns: nothing that was only in memory reaches the image, not even the
        file system's own log. The processes die with it, so they never see the errors of a dead
        file system."""
        with self._opened() as descriptor:
            for process in processes:
                process.kill()
            fcntl.ioctl(descriptor, SHUTDOWN, struct.pack("I", NO_LOG_FLUSH))
        for process in processes:
            process.wait()
        run("umount", self.path)
        self._mount()

    @contextmanager
    def _opened(self):
        """A descriptor that is certain to be on this image, and on no other file system."""
        descriptor = os.open(self.path, os.O_RDONLY | os.O_DIRECTORY)
        try:
            device = os.fstat(descriptor).st_dev
            backing = Path(
                f"/sys/dev/block/{os.major(device)}:{os.minor(device)}/loop/backing_file"
            )
            if not backing.exists() or not self._image.samefile(backing.read_text().rstrip("\n")):
                raise RuntimeError(f"{self.path} is not on {self._image}, so it is not shut down")
            yield descriptor
        finally:
            os.close(descriptor)

    def fill(self):
        """Takes all free space, and returns the file to delete."""
        ballast, step = self.path / "ballast", IMAGE_BYTES
        with ballast.open("ab") as file:
            while step >= 4096:
                try:
                    os.posix_fallocate(file.fileno(), ballast.stat().st_size, step)
                except OSError:
                    step //= 2
        return ballast

    def discard(self):
        if self.path.is_mount():
            run("umount", "--lazy", self.path)
        self._image.unlink()
