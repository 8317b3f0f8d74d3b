"""A consumer for test_offset_clients.py, which prints the offset of each record that it handles.

Usage: consume_until_killed.py ADDRESS TOPIC GROUP before|after LAST_OFFSET

It commits each poll's records before or after it handles them. At LAST_OFFSET it is killed.
"""

import os
import signal
import sys

from kafka import KafkaConsumer, TopicPartition

address, topic, group, when, last_offset = sys.argv[1:]
consumer = KafkaConsumer(
    bootstrap_servers=address,
    group_id=group,
    enable_auto_commit=False,
    auto_offset_reset="earliest",
    max_poll_records=10,
)
consumer.assign([TopicPartition(topic, 0)])
while True:
    records = [record for each in consumer.poll(1000).values() for record in each]
    if when == "before":
        consumer.commit()
    for record in records:
        print(record.offset, flush=True)
        if record.offset == int(last_offset):
            os.kill(os.getpid(), signal.SIGKILL)
    if when == "after":
        consumer.commit()
