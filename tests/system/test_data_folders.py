"""Several log.dirs: where partitions go, and which starts are refused."""

import shutil

import pytest
from harness.batches import batch
from harness.calls import delete_topics, metadata, produce
from harness.client import succeeded
from harness.network import free_port
from harness.topic_apis import DescribeLogDirs
from harness.topic_calls import create_partitions

pytestmark = pytest.mark.only("sockets", "many")


class Site:
    """A stopped broker with the folders a and b, which hold t-0 and t-2, and t-1 and t-3."""

    def __init__(self, broker):
        self.broker, self.root = broker, broker.data
        client = broker.start(self.listing("a", "b"))
        self.topic = client.create_topic(4, name="t")
        self.cluster_id = client.call(metadata()).cluster_id
        client.call(produce({each: batch(b"%d" % each.index) for each in self.topic}))
        broker.stop()

    def listing(self, *names):
        return {"log.dirs": ",".join(str(self.root / name) for name in names)}

    def start(self, *names):
        """Checks that nothing is lost."""
        client = self.broker.start(self.listing(*names))
        assert client.call(metadata()).cluster_id == self.cluster_id
        assert [client.read_values(each) for each in self.topic] == [[b"0"], [b"1"], [b"2"], [b"3"]]
        return client

    def contents(self):
        return {path: path.is_file() and path.read_bytes() for path in self.root.rglob("*")}

    def refusal(self, *names):
        """Checks that nothing is touched. Paths in the complaint are from the root."""
        before = self.contents()
        complaint = self.broker.refusal(self.listing(*names))
        assert self.contents() == before
        return complaint.replace(str(self.root), "")

    def layout(self, client):
        """{folder: its partitions}, on which the broker and the disk must agree."""
        told = {
            folder.path.removeprefix(f"{self.root}/"): sorted(
                f"{topic.name}-{each.index}" for topic in folder.topics for each in topic.partitions
            )
            for folder in client.call(DescribeLogDirs()).folders
        }
        assert told == {
            name: sorted(path.name for path in (self.root / name).glob("*-[0-9]")) for name in told
        }
        return told


@pytest.fixture
def site(own_broker):
    return Site(own_broker)


def test_new_partitions_go_to_the_folder_with_the_fewest(site):
    client = site.start("c", "b", "a")
    client.create_topic(1, name="u")
    succeeded(client.call(create_partitions("u", 5)).topic)
    assert site.layout(client) == {
        "a": ["t-0", "t-2", "u-4"],
        "b": ["t-1", "t-3", "u-3"],
        "c": ["u-0", "u-1", "u-2"],
    }
    succeeded(client.call(delete_topics("u")).topic)
    client.create_topic(2, name="v")
    expected = {"a": ["t-0", "t-2"], "b": ["t-1", "t-3"], "c": ["v-0", "v-1"]}
    assert site.layout(client) == site.layout(site.broker.restart("kill")) == expected
    assert [path.parent.name for path in site.root.glob("*/metadata.db")] == ["a"]


def test_folders_may_change_their_paths(site):
    for old, new in [("a", "x"), ("b", "a")]:
        (site.root / old).rename(site.root / new)
    assert site.layout(site.start("a", "b", "x")) == {
        "a": ["t-1", "t-3"],
        "b": [],
        "x": ["t-0", "t-2"],
    }


def test_a_folder_that_holds_nothing_may_leave_and_return(site):
    for names in (["a", "b", "c"], ["a", "b"], ["a", "c", "b"]):
        site.start(*names)
        site.broker.stop()
    shutil.rmtree(site.root / "c")
    assert "/c is missing or empty" in site.refusal("a", "b", "c")
    site.start("a", "b")
    site.broker.stop()
    assert site.layout(site.start("a", "b", "c"))["c"] == []


def test_partitions_that_are_moved_are_followed(site):
    for name in ("t-1", "t-3"):
        (site.root / "b" / name).rename(site.root / "a" / name)
    assert site.layout(site.start("a")) == {"a": ["t-0", "t-1", "t-2", "t-3"]}
    assert f"t-3 has been moved to {site.root}/a" in site.broker.log
    site.broker.stop()
    shutil.rmtree(site.root / "a" / "t-3")
    assert "/a/t-3 is missing" in site.refusal("a", "b")


def test_a_partition_in_two_folders_stops_the_start(site):
    shutil.copytree(site.root / "b" / "t-1", site.root / "a" / "t-1")
    assert "t-1 is in both /a and /b" in site.refusal("a", "b", "new")


def test_a_folder_that_is_needed_cannot_leave(site):
    assert "t-1 is in the data folder /b, which is not in log.dirs" in site.refusal("a", "new")
    assert "holds metadata.db" in site.refusal("new", "b")


@pytest.mark.parametrize("emptied", [False, True], ids=["missing", "emptied"])
def test_a_folder_that_has_vanished_stops_the_start(site, emptied):
    for name, complaint in [("a", "holds metadata.db"), ("b", "/b is missing or empty")]:
        folder, aside = site.root / name, site.root / "aside"
        folder.rename(aside)
        if emptied:
            folder.mkdir()
        assert complaint in site.refusal("a", "b")
        aside.rename(folder)
    site.start("a", "b")


def test_a_lost_disk_can_be_given_up(site):
    shutil.rmtree(site.root / "b")
    for name in ("t-1", "t-3"):
        (site.root / "a" / name).mkdir()
    client = site.broker.start(site.listing("a"))
    assert [client.read_values(each) for each in site.topic] == [[b"0"], [], [b"2"], []]


def test_a_folder_that_is_there_twice_stops_the_start(site):
    shutil.copytree(site.root / "b", site.root / "copy")
    assert "/b and /copy have the same id" in site.refusal("a", "b", "copy")
    (site.root / "link").symlink_to("b")
    for twin in ("link", "a/../b", "link/trash"):
        assert f"/b and /{twin}, which are the same folder or" in site.refusal("a", "b", twin)


def test_a_folder_of_another_cluster_stops_the_start(site):
    site.broker.start(site.listing("x", "y"))
    site.broker.stop()
    for stranger in ("x", "y"):
        complaint = site.refusal("a", "b", stranger)
        assert f"/a belongs to cluster {site.cluster_id}, but /{stranger} to" in complaint


def test_each_folder_is_locked(site):
    site.start("a", "b")
    elsewhere = {"listeners": f"PLAINTEXT://127.0.0.1:{free_port()}"}
    assert "/b is locked" in site.broker.refusal(site.listing("new", "b") | elsewhere)
    assert not (site.root / "new").exists()


def test_the_only_folder_may_be_required_to_be_there(own_broker):
    strict = {"auto.create.log.dirs.enable": "false"}
    own_broker.data.mkdir()
    assert "mount its disk" in own_broker.refusal(strict)
    assert not any(own_broker.data.iterdir())
    own_broker.start()
    own_broker.stop()
    own_broker.start(strict)


def test_a_disk_that_fstab_lists_must_be_mounted(own_broker):
    disk, table = own_broker.data, own_broker.folder / "fstab"
    disk.mkdir()
    table.write_text(f"disk {disk} tmpfs defaults 0 0\n")
    own_broker.settings["log.dirs"] = disk / "millrace"

    def after(commands):
        return ["unshare", "--mount", "sh", "-c", f'{commands} && exec "$@"', "sh"]

    own_broker.wrapper = after(listed := f"mount --bind {table} /etc/fstab")
    assert f"{disk} is in /etc/fstab but not mounted" in own_broker.refusal()
    own_broker.wrapper = after(f"{listed} && mount {disk}")
    own_broker.start()
    assert not any(disk.iterdir())
