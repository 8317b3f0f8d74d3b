"""The tests' own network: a namespace for them all, and a cable to each DPDK broker."""

import ctypes
import getpass
import itertools
import json
import os
import subprocess
from pathlib import Path

from harness.processes import run

CLONE_NEWNS = 0x00020000
CLONE_NEWUSER = 0x10000000
CLONE_NEWNET = 0x40000000

# Below the kernel's ephemeral range, so that no client can take one while its broker restarts.
_ports = itertools.count(10000)
_links = itertools.count(1)


def free_port():
    return next(_ports)


def _unshare(flags):
    if ctypes.CDLL(None, use_errno=True).unshare(flags) != 0:
        cause = os.strerror(ctypes.get_errno())
        raise OSError(f'cannot make a namespace: {cause}; the tests need "unshare -Urn"')


def become_root():
    """Makes this process root of a new user namespace, as `unshare -Ur` would."""
    user, group = os.getuid(), os.getgid()
    os.environ["USER"] = getpass.getuser()  # pytest names its temporary folder by this
    os.environ["PATH"] += ":/usr/sbin:/sbin"
    _unshare(CLONE_NEWUSER)
    Path("/proc/self/setgroups").write_text("deny")
    Path("/proc/self/uid_map").write_text(f"0 {user} 1")
    Path("/proc/self/gid_map").write_text(f"0 {group} 1")


def keep_mounts_private():
    """For the machine's own root: what this process and its children mount ends with them."""
    _unshare(CLONE_NEWNS)
    run("mount", "--make-rprivate", "/")


def isolate():
    """Gives this process, which is root, a network of its own."""
    _unshare(CLONE_NEWNET)
    run("ip", "link", "set", "lo", "up")


class Link:
    """A veth pair. The kernel serves our end; the far end, in its own namespace, is DPDK's."""

    FAR_INTERFACE = "v0"

    def __init__(self):
        number = next(_links)
        subnet = f"10.{number // 256}.{number % 256}"
        self.interface = f"link{number}"
        self.near_address = f"{subnet}.1"
        self.far_address = f"{subnet}.2"
        # The namespace lasts until this process's input closes.
        self._holder = subprocess.Popen(
            ["unshare", "--net", "sh", "-c", "echo; exec cat"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        self._holder.stdout.readline()
        self.enter = ["nsenter", f"--net=/proc/{self._holder.pid}/ns/net"]
        self._ip(
            f"link add {self.interface} type veth"
            f" peer name {self.FAR_INTERFACE} netns {self._holder.pid}",
            f"address add {self.near_address}/24 dev {self.interface}",
            f"link set {self.interface} up",
        )
        # With an IPv6 address there and no IPv4 one, getaddrinfo would refuse even 127.0.0.1.
        far = f"link set {self.FAR_INTERFACE}"
        self._ip("link set lo up", f"{far} addrgenmode none", f"{far} up", prefix=self.enter)
        # With offloads, veth hands over frames that are oversized and lack their checksums.
        run("ethtool", "-K", self.interface, "tx", "off", "rx", "off", "tso", "off", "gso", "off")

    def close(self):
        self._holder.communicate()

    def lose(self, percent):
        """From now on loses that share of the frames each way. Call it before connecting."""
        # A drop on the sender's own interface is reported to its TCP, which tries again. Behind a
        # bridge it goes unnoticed, as on a wire. TCP must hand the bridge single frames.
        bridge = f"{self.interface}-bridge"
        self._ip(
            f"link add {bridge} gso_max_segs 1 type bridge",
            f"address flush dev {self.interface}",
            f"link set {self.interface} master {bridge}",
            f"address add {self.near_address}/24 dev {bridge}",
            f"link set {bridge} up",
        )
        chosen = f"meta protocol ip numgen random mod 100 < {percent} counter"
        rules = f"""
            table netdev {self.interface} {{
                chain from_broker {{
                    type filter hook ingress device {self.interface} priority 0
                    {chosen} drop
                }}
                chain to_broker {{
                    type filter hook egress device {self.interface} priority 0
                    {chosen} drop
                }}
            }}"""
        run("nft", "-f", "-", input=rules)

    def frames_lost(self):
        """Returns {"from_broker": count, "to_broker": count}."""
        listing = json.loads(run("nft", "-j", "list", "table", "netdev", self.interface).stdout)
        return {
            entry["rule"]["chain"]: step["counter"]["packets"]
            for entry in listing["nftables"]
            if "rule" in entry
            for step in entry["rule"]["expr"]
            if "counter" in step
        }

    @staticmethod
    def _ip(*commands, prefix=()):
        run(*prefix, "ip", "-batch", "-", input="\n".join(commands) + "\n")
