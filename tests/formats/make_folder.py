"""Makes NAME.tar.xz, a data folder of the broker in build/, and NAME.json, what it showed of that.

    PYTHONPATH=tests build/python/bin/python -m formats.make_folder tests/formats/version-2

Add one when a released format changes, and keep the older ones as they are.
"""

import json
import sys
import tarfile
from pathlib import Path

from harness import network
from harness.batches import batches_in
from harness.brokers import Millrace, Rig
from harness.processes import run

from formats.content import fill, observe

# The broker's clock is two centuries ahead, so nothing in the folder ever expires.
CLOCK = """
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

int clock_gettime(clockid_t clock, struct timespec *time)
{
    int result = syscall(SYS_clock_gettime, clock, time);
    if (clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE)
        time->tv_sec += 200L * 365 * 24 * 60 * 60;
    return result;
}
"""


def leave_to_the_journal(segment):
    """Blanks the last batch, as a power cut may."""
    *earlier, last = batches_in(segment.read_bytes())
    with segment.open("r+b") as file:
        file.seek(sum(len(each.data) for each in earlier))
        file.write(bytes(len(last.data)))


def without_owner(member):
    return member.replace(uid=0, gid=0, uname="", gname="", mtime=0, deep=False)


def make_folder(broker, name):
    clock = broker.folder / "clock.so"
    run("gcc", "-shared", "-fPIC", "-o", clock, "-xc", "-", input=CLOCK)
    broker.wrapper = ["env", f"LD_PRELOAD={clock}"]
    shown = observe(fill(broker))
    broker.kill()
    leave_to_the_journal(max(broker.data.glob("records-0/*.log")))
    Path(f"{name}.json").write_text(json.dumps(shown, indent=1, sort_keys=True) + "\n")
    with tarfile.open(f"{name}.tar.xz", "w:xz") as archive:
        archive.add(broker.data, ".", filter=without_owner)


def main(name):
    network.become_root()
    network.isolate()
    broker = Millrace(Rig("sockets", "one"))
    try:
        make_folder(broker, name)
    finally:
        broker.discard()


if __name__ == "__main__":
    main(*sys.argv[1:])
