"""The data folders that tests/formats/ keeps, as kill -9 left them."""

import json
import tarfile

import pytest
from formats.content import SETTINGS, observe
from formats.make_folder import make_folder
from harness.batches import batch
from harness.brokers import BUILD, ROOT
from harness.offsets import committed
from harness.processes import run
from harness.transactions import TransactionalProducer, committed_values

pytestmark = pytest.mark.only("sockets", "many")

KEPT = sorted((ROOT / "tests" / "formats").glob("*.json"))


def check(broker, description):
    with tarfile.open(description.with_suffix(".tar.xz")) as archive:
        archive.extractall(broker.data)
    assert "Nothing needs repair" in run(BUILD / "millrace", "repair", broker.data).stdout
    expected = json.loads(description.read_text())
    assert observe(broker.start(SETTINGS)) == expected
    client = broker.restart()
    assert observe(client) == expected

    # Both producers are remembered, one by a checkpoint, and their ids are not given out again.
    records = client.describe("records")[0]
    stored = list(client.read_batches(records))
    for retried in (stored[len(stored) // 2 - 1], stored[-1]):
        again = bytes(8) + retried.data[8:]
        assert client.append(records, again) == [retried.base_offset]
    assert client.new_producer().id > stored[-1].producer_id
    assert client.append(records, batch(b"new")) == [stored[-1].next_offset]

    producer = TransactionalProducer(client, "open")
    producer.adopt(producer.describe())
    producer.commit()
    read = committed_values(client, client.describe("transactions")[0])
    assert read == [b"committed"] * 4 + [b"open"]
    assert committed(client, "copier") == {("transactions", 0): 7}


@pytest.mark.parametrize("description", KEPT, ids=lambda path: path.stem)
def test_a_kept_folder_opens_with_all_its_content(own_broker, description):
    check(own_broker, description)


@pytest.mark.unsanitized("it preloads a clock")
def test_so_does_one_of_today(own_broker):
    settings = dict(own_broker.settings)
    make_folder(own_broker, own_broker.folder / "today")
    own_broker.data, own_broker.wrapper = own_broker.folder / "copy", []
    own_broker.settings = settings | {"log.dirs": own_broker.data}
    check(own_broker, own_broker.folder / "today.json")
