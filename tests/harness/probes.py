"""What the kernel says about a running broker, from /proc."""

import os
import re
from pathlib import Path


def _proc(broker):
    return Path(f"/proc/{broker.pid}")


def threads(broker):
    """{thread id: name}"""
    tasks = (_proc(broker) / "task").iterdir()
    return {int(task.name): (task / "comm").read_text().strip() for task in tasks}


def status(broker, field):
    """The first word of one line of the process's status."""
    return re.search(rf"^{field}:\s*(\S+)", (_proc(broker) / "status").read_text(), re.M)[1]


def heap_bytes(broker):
    """Resident memory, without the page cache."""
    return (int(status(broker, "RssAnon")) + int(status(broker, "HugetlbPages"))) * 1024


def cpu_seconds(broker, prefix=""):
    """Summed over the threads whose names start so, as the scheduler counts it: finer than the
    clock's ticks."""
    named = [id for id, name in threads(broker).items() if name.startswith(prefix)]
    tasks = [_proc(broker) / "task" / str(id) for id in named]
    return sum(int((task / "schedstat").read_text().split()[0]) for task in tasks) / 1e9


def open_files(broker):
    """What its descriptors point at."""
    return [os.path.realpath(link) for link in (_proc(broker) / "fd").iterdir()]


def mappings(broker):
    """Each entry of smaps, as {field: its words}."""
    entries = re.split(
        r"^[0-9a-f]+-[0-9a-f]+ .*\n", (_proc(broker) / "smaps").read_text(), flags=re.M
    )
    return [
        {name: rest.split() for name, rest in re.findall(r"^(\w+):(.*)", entry, re.M)}
        for entry in entries[1:]
    ]
