"""A member of a group, on kafka-python. It prints each value that it reads, and leaves on SIGTERM.

Usage: kafka_python_member.py ADDRESS GROUP TOPIC
"""

import signal
import sys
import threading

from kafka import KafkaConsumer

PACE_MS = 100

address, group, topic = sys.argv[1:]
stopping = threading.Event()
signal.signal(signal.SIGTERM, lambda *_: stopping.set())
consumer = KafkaConsumer(
    topic,
    bootstrap_servers=address,
    group_id=group,
    auto_offset_reset="earliest",
    auto_commit_interval_ms=PACE_MS,
    heartbeat_interval_ms=PACE_MS,
    fetch_max_wait_ms=PACE_MS,
)
while not stopping.is_set():
    for records in consumer.poll(PACE_MS).values():
        for record in records:
            print(record.value.decode(), flush=True)
consumer.close()
