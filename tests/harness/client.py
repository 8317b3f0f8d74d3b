"""One connection that speaks Kafka's protocol, and sends just what it is told to."""

import itertools
import select
import socket
import struct
from collections import deque

from harness import calls
from harness.apis import InitProducerId
from harness.batches import batch, batches_in
from harness.errors import Error
from harness.waiting import GLANCE_S, PATIENCE_S, wait_until

_topic_numbers = itertools.count(1)


def new_name():
    """A topic name that no other test uses."""
    return f"topic-{next(_topic_numbers)}"


def frame(body):
    return struct.pack(">i", len(body)) + body


class Client:
    """`call` is `send` and then `receive`. Requests that are sent together are pipelined."""

    def __init__(self, host, port, receive_buffer_bytes=None):
        self.socket = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if receive_buffer_bytes:
            self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, receive_buffer_bytes)
        self.socket.settimeout(PATIENCE_S)
        self.socket.connect((host, port))
        self._correlation_ids = itertools.count(1)
        self.unanswered = deque()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self.socket.close()

    def reset(self):
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.close()

    def prepare(self, request):
        """Returns the request's frame for the caller to send, and expects its reply."""
        correlation_id = next(self._correlation_ids)
        if request.is_answered:
            self.unanswered.append((request, correlation_id))
        return frame(request.encode(correlation_id))

    def send(self, *requests):
        self.socket.sendall(b"".join(map(self.prepare, requests)))

    def receive(self):
        """The reply to the oldest request. Raises ConnectionError when the broker has hung up."""
        request, correlation_id = self.unanswered.popleft()
        return request.decode_reply(self.receive_frame(), correlation_id)

    def receive_all(self):
        return [self.receive() for _ in range(len(self.unanswered))]

    def receive_frame(self):
        return self._read(int.from_bytes(self._read(4)))

    def call(self, request):
        self.send(request)
        return self.receive()

    def _read(self, count):
        data = bytearray(count)
        rest = memoryview(data)
        while rest:
            received = self.socket.recv_into(rest)
            if received == 0:
                raise ConnectionResetError("the broker closed the connection")
            rest = rest[received:]
        return data

    def is_silent(self):
        """Whether the broker neither sends nor hangs up for a moment."""
        poller = select.poll()
        poller.register(self.socket, select.POLLIN)
        return not poller.poll(GLANCE_S * 1000)

    def is_hung_up(self):
        """Waits for the broker's next move, and says whether that is to close the connection."""
        try:
            return self.socket.recv(1, socket.MSG_PEEK) == b""
        except ConnectionResetError:
            return True

    # These three ask about one partition, and return its part of the reply, error or not.

    def produce(self, partition, records, **fields):
        return self.call(calls.produce({partition: records}, **fields)).partition

    def fetch(self, partition, offset=0, **fields):
        return self.call(calls.fetch({partition: offset}, **fields)).partition

    def list_offset(self, partition, time, **fields):
        return self.call(calls.list_offsets({partition: time}, **fields)).partition

    # The rest set the scene or look at the result, and insist on success.

    def create_topic(self, partition_count=1, configs=None, name=None):
        name = name or new_name()
        request = calls.create_topic(name, configs, partition_count=partition_count)
        created = succeeded(self.call(request).topic)
        topic = calls.Topic(name, created.id, partition_count)
        self.wait_until_served(topic)
        return topic

    def wait_until_served(self, topic):
        """Kafka announces a topic a moment before it serves it."""
        request = calls.list_offsets(dict.fromkeys(topic, calls.LATEST))
        wait_until(
            lambda: not any(each.error for each in self.call(request).all_partitions),
            f"{topic.name} to be served",
        )

    def describe(self, name):
        """The Topic of that name, or None."""
        found = self.call(calls.metadata(name)).topic
        return None if found.error else calls.Topic(name, found.id, len(found.partitions))

    def leader_epoch(self, partition):
        found = succeeded(self.call(calls.metadata(partition.topic.name)).topic)
        return next(each.leader_epoch for each in found.partitions if each.index == partition.index)

    def append(self, partition, *batches, **fields):
        """Produces each batch in a request of its own, and returns their base offsets."""
        return [succeeded(self.produce(partition, each, **fields)).base_offset for each in batches]

    def end_offset(self, partition):
        return succeeded(self.list_offset(partition, calls.LATEST)).offset

    def read_batches(self, partition, offset=0):
        """Yields every batch up to the high watermark, and checks that they leave no gap."""
        while True:
            part = succeeded(self.fetch(partition, offset, partition_max_bytes=4 << 20))
            if offset >= part.high_watermark:
                return
            found = batches_in(part.records)
            assert found, f"nothing at {offset}, below the high watermark {part.high_watermark}"
            for each in found:
                assert each.base_offset <= offset < each.next_offset
                offset = each.next_offset
                yield each

    def read_values(self, partition):
        return [record.value for each in self.read_batches(partition) for record in each.records]

    def new_producer(self):
        def granted():
            reply = self.call(InitProducerId())
            return reply.error != Error.COORDINATOR_LOAD_IN_PROGRESS and succeeded(reply)

        reply = wait_until(granted, "a producer id")
        return Producer(reply.producer_id, reply.producer_epoch)


def succeeded(part):
    assert part.error == Error.NONE
    return part


class Producer:
    """Numbers the batches of an idempotent producer for one partition."""

    def __init__(self, id, epoch=0, sequence=0):
        self.id = id
        self.epoch = epoch
        self.sequence = sequence

    def batch(self, *records, **options):
        numbers = {"producer_id": self.id, "producer_epoch": self.epoch}
        built = batch(*records, base_sequence=self.sequence, **numbers, **options)
        self.sequence = (self.sequence + len(records)) % 2**31
        return built
