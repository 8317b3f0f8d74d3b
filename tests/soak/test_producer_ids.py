"""A million producers that write once each."""

import pytest
from harness.brokers import BUILD
from harness.probes import heap_bytes
from harness.processes import run

MIB = 1 << 20


@pytest.mark.only("sockets", "one")
@pytest.mark.timeout(900)
@pytest.mark.unsanitized("it measures memory")
def test_a_million_short_lived_producers_stay_within_their_share(own_broker):
    limits = {"memory.limit.bytes": 256 * MIB, "socket.request.max.bytes": MIB}
    own_broker.start(limits | {"producer.id.protection.ms": 0, "log.durability": "replica"})
    bench = [BUILD / "millrace", "bench", "producer-ids", "-b", own_broker.address, "--keep"]
    run(*bench, "--ids", "1000")
    before = heap_bytes(own_broker)
    run(*bench, timeout_s=600)
    # Their share is 32 MiB, and all of them would take 145.
    assert heap_bytes(own_broker) - before < 48 * MIB
