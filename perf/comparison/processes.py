"""Child processes that are pinned to one core and cannot outlive this one."""

import contextlib
import os
import signal
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO

QUIET_WINDOW_SECONDS = 0.1
QUIET_SHARE = 0.05


class BenchError(Exception):
    """The comparison cannot go on. The text is for the user."""


def wait_until(condition: Callable[[], bool], seconds: float, pause: float = 0.02) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(pause)
    return True


class Process:
    def __init__(self, command: list[str], core: int, output: IO[bytes]) -> None:
        # In a session of its own, so that Ctrl-C reaches only this script, which then cleans up.
        self.popen = subprocess.Popen(
            ["setpriv", "--pdeathsig", "KILL", "taskset", "-c", str(core), *command],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
        self.folder = Path("/proc", str(self.popen.pid))

    def has_ended(self) -> bool:
        return self.popen.poll() is not None

    def kill(self) -> None:
        self.popen.kill()
        self.popen.wait()

    def freeze(self) -> None:
        self.popen.send_signal(signal.SIGSTOP)

    def thaw(self) -> None:
        self.popen.send_signal(signal.SIGCONT)

    def threads(self) -> Iterator[Path]:
        return (self.folder / "task").iterdir()

    def move_to(self, core: int) -> None:
        """Only while frozen, or a new thread could be missed."""
        for thread in self.threads():
            with contextlib.suppress(ProcessLookupError):
                os.sched_setaffinity(int(thread.name), {core})

    def cpu_seconds(self, thread_name: str = "") -> float:
        """Used so far by the living threads whose names contain `thread_name`."""
        total_ns = 0
        for thread in self.threads():
            with contextlib.suppress(FileNotFoundError, ProcessLookupError):
                if not thread_name or thread_name in (thread / "comm").read_text():
                    total_ns += int((thread / "schedstat").read_text().split()[0])
        return total_ns / 1e9

    def is_quiet(self) -> bool:
        before = self.cpu_seconds()
        time.sleep(QUIET_WINDOW_SECONDS)
        return abs(self.cpu_seconds() - before) < QUIET_SHARE * QUIET_WINDOW_SECONDS

    def memory_mib(self) -> float:
        """What is resident, without the page cache."""
        fields = dict(line.split(":", 1) for line in (self.folder / "status").open())
        kinds = ("RssAnon", "RssShmem", "HugetlbPages")
        return sum(int(fields[kind].split()[0]) for kind in kinds) / 1024

    def open_files(self) -> Iterator[str]:
        for link in (self.folder / "fd").iterdir():
            with contextlib.suppress(FileNotFoundError):
                yield os.readlink(link)
