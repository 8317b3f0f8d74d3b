"""10,000 partitions and 10,000 connections. perf/scale.py measures what they cost."""

import resource

import pytest
from harness.batches import batch, values_in
from harness.calls import delete_topics, fetch, produce
from harness.client import succeeded

pytestmark = [pytest.mark.only("many"), pytest.mark.timeout(600)]

COUNT = 10_000
LONG_S = 300


@pytest.mark.only("sockets")
def test_ten_thousand_partitions_are_written_recovered_read_and_deleted(own_broker):
    client = own_broker.start()
    client.socket.settimeout(LONG_S)
    topic = client.create_topic(COUNT)
    reply = client.call(produce({each: batch(b"%d" % each.index) for each in topic}, acks=-1))
    assert [each.error for each in reply.all_partitions] == [0] * COUNT

    client = own_broker.restart("kill")
    client.socket.settimeout(LONG_S)
    unread = dict.fromkeys(topic, 0)
    while unread:
        served = [each for each in client.call(fetch(unread)).all_partitions if each.records]
        assert served
        for each in served:
            assert values_in(each.records) == [b"%d" % each.index]
            del unread[topic[each.index]]
    succeeded(client.call(delete_topics(topic.name)).topic)


def test_ten_thousand_connections_wait_and_write_at_once(own_broker):
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    client = own_broker.start({"max.connections": COUNT + 1})
    polled, written = client.create_topic(2)
    crowd = [own_broker.connect() for _ in range(COUNT)]
    for each in crowd:
        each.send(fetch({polled: 0}, max_wait_ms=600_000), produce({written: batch(b"x")}))
    assert own_broker.connect().is_hung_up()
    client.append(polled, batch(b"wake"))
    assert all(values_in(each.receive().partition.records) == [b"wake"] for each in crowd)
    offsets = [succeeded(each.receive().partition).base_offset for each in crowd]
    assert sorted(offsets) == list(range(COUNT))
