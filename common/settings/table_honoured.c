/* The settings that take effect. */
#include "common/settings/table.h"

#include "common/settings/settings.h"

/* clang-format off */
const struct setting_group honoured_groups[] = {
    {"Node", TREATMENT_HONOURED, NULL, SETTINGS(
        SETTING("node.id", INT, "1", AT_LEAST(0),
            .help = "This broker's id. Each data folder records it, and refuses any other."),
        SETTING("broker.id", INT, NULL, AT_LEAST(-1), .is_synonym = true),
        SETTING("broker.rack", STRING, NULL,
            .help = "The rack that clients are told this broker is in."),
        SETTING("log.dirs", LIST, "./data",
            .help = "The data folders, at most 64, which are made if they are missing."),
        SETTING("log.dir", LIST, NULL, .is_synonym = true),
        SETTING("auto.create.log.dirs.enable", BOOLEAN, "true",
            .help = "Whether a missing or empty data folder may be taken into use. Turn it off "
                    "after the first start, so that a volume that is not mounted stops the broker."),
        SETTING("log.flush.offset.checkpoint.interval.ms", INT, "5000", AT_LEAST(1),
            .help = "How often each partition is flushed in the background and its recovery "
                    "point recorded. It bounds what power loss can take from acks=1."),
        SETTING("log.unflushed.max.bytes", LONG, "1610612736", AT_LEAST(MIB),
            .help = "The most that a burst of writes leaves unflushed before producers wait for "
                    "the disk; steady writing gets a sixth of it. Less if the kernel would "
                    "throttle first. See [a slow disk](slow-disk.md)."),
        SETTING("producer.id.expiration.ms", INT, "86400000", AT_LEAST(1),
            .help = "How long a partition remembers the sequence of an idle producer."),
        SETTING("producer.id.protection.ms", INT, "300000", AT_LEAST(0),
            .help = "How long it does so even when memory is short. Keep it above the clients' "
                    "`delivery.timeout.ms`, or a retry could be stored twice."),
    )},

    {"Listeners", TREATMENT_HONOURED, NULL, SETTINGS(
        SETTING("listeners", LIST, "PLAINTEXT://127.0.0.1:9092",
            .help = "Where to accept clients, each as `NAME://host:port`. An IPv6 host goes in "
                    "brackets, an empty host means every interface, and port 0 picks a free one."),
        SETTING("advertised.listeners", LIST, NULL,
            .help = "The address that clients are told to use, for each listener by name. Unset: "
                    "the listener's own, with this machine's name in place of a wildcard."),
        SETTING("listener.security.protocol.map", STRING,
            "PLAINTEXT:PLAINTEXT,SSL:SSL,SASL_PLAINTEXT:SASL_PLAINTEXT,SASL_SSL:SASL_SSL",
            .help = "Each listener's protocol, as `NAME:PROTOCOL`. A listener on any protocol but "
                    "`PLAINTEXT` is refused."),
        SETTING("controller.listener.names", LIST, NULL,
            .help = "Listeners that belong to KRaft. They are never bound."),
        SETTING("socket.listen.backlog.size", INT, "4096", AT_LEAST(1),
            .help = "How many connections may wait to be accepted on a kernel socket."),
        SETTING("max.connections", INT, "2147483647", AT_LEAST(0),
            .help = "How many connections may be open at once."),
        SETTING("connections.max.idle.ms", LONG, "600000",
            .help = "How long a connection may be idle before it is closed. Negative: for ever."),
        SETTING("socket.request.max.bytes", INT, "104857600", AT_LEAST(1),
            .help = "The largest request. A larger one closes its connection."),
        SETTING("fetch.max.bytes", INT, "57671680", AT_LEAST(1024),
            .help = "The most bytes of records in one fetch, unless its first batch is larger."),
        SETTING("max.request.partition.size.limit", INT, "2000", AT_LEAST(1),
            .help = "The most partitions in one reply to DescribeTopicPartitions."),
    )},

    {"Workers and memory", TREATMENT_HONOURED, NULL, SETTINGS(
        SETTING("worker.cores", LIST, NULL,
            .help = "The CPUs of the workers, one each and at most 64, such as `2-5,7`. A CPU may "
                    "repeat. Unset: as many as affinity and cgroup quota allow, less one, and at "
                    "least one."),
        SETTING("worker.spin.us", INT, NULL, AT_LEAST(-1),
            .help = "How long an idle worker polls before it sleeps; -1 is for ever. Unset: 1000, "
                    "or for ever with a DPDK port."),
        SETTING("memory.limit.bytes", LONG, NULL, AT_LEAST(16 * MIB),
            .help = "The budget for buffers and per-client state: at least twice "
                    "`socket.request.max.bytes`. Unset: a quarter of what the machine or cgroup "
                    "allows, or that minimum if it is more."),
    )},

    {"DPDK port", TREATMENT_HONOURED, NULL, SETTINGS(
        SETTING("dpdk.device", STRING, NULL,
            .help = "A PCI address, or a virtual device such as `net_af_packet0,iface=v0`. Unset: "
                    "kernel sockets only."),
        SETTING("dpdk.address", STRING, NULL,
            .help = "The port's IPv4 address and prefix, such as `10.0.0.2/24`. Listeners on that "
                    "address are served by the port, and there must be one. Others use kernel "
                    "sockets."),
        SETTING("dpdk.gateway", STRING, NULL,
            .help = "The router, in the port's subnet. Unset: only that subnet is reached."),
        SETTING("dpdk.mtu", INT, "1500", BETWEEN(576, 9000),
            .help = "The port's largest IP packet."),
    )},

    {"Making and deleting topics", TREATMENT_HONOURED, NULL, SETTINGS(
        SETTING("auto.create.topics.enable", BOOLEAN, "true",
            .help = "Whether a client that asks about an unknown topic may create it."),
        SETTING("delete.topic.enable", BOOLEAN, "true",
            .help = "Whether topics may be deleted."),
        SETTING("num.partitions", INT, "1", BETWEEN(1, MOST_PARTITIONS_IN_A_CHANGE),
            .help = "The partitions of a topic that is made without a number."),
        SETTING("default.replication.factor", INT, "1", BETWEEN(1, INT16_MAX),
            .help = "The replicas of a topic that is made without a number. There is one node, so "
                    "above 1 such a topic is refused."),
    )},

    {"Topics", TREATMENT_HONOURED, NULL, SETTINGS(
        SETTING("log.durability", STRING, "disk", .choices = "disk, replica",
            .topic_name = "durability",
            .help = "When acks=all is acknowledged. `disk`: after the flush, so it survives power "
                    "loss. `replica`: once in the page cache, as in Kafka."),
        SETTING("log.flush.interval.messages", LONG, LONGEST, AT_LEAST(1),
            .topic_name = "flush.messages",
            .help = "The append that leaves a partition with so many unflushed records is flushed "
                    "before it is answered, whatever its acks."),
        SETTING("log.flush.interval.ms", LONG, LONGEST, AT_LEAST(0),
            .topic_name = "flush.ms",
            .help = "How long a record may wait for its flush to start."),
        SETTING("log.flush.scheduler.interval.ms", LONG, NULL, AT_LEAST(0), .is_synonym = true),
        SETTING("max.decompressed.message.bytes", INT, "2147483639", BETWEEN(1, 2147483639),
            .topic_name = "max.decompressed.message.bytes",
            .help = "The largest record that a produced batch may hold compressed. Records that "
                    "are stored already stay readable."),
        SETTING("message.max.bytes", INT, "1048588", AT_LEAST(0),
            .topic_name = "max.message.bytes",
            .help = "The largest record batch, as it is sent."),
        SETTING("log.message.timestamp.type", STRING, "CreateTime",
            .choices = "CreateTime, LogAppendTime",
            .topic_name = "message.timestamp.type",
            .help = "Whether records keep the producer's time or get the broker's."),
        SETTING("log.message.timestamp.before.max.ms", LONG, LONGEST, AT_LEAST(0),
            .topic_name = "message.timestamp.before.max.ms",
            .help = "How far behind the broker's clock a producer's time may be."),
        SETTING("log.message.timestamp.after.max.ms", LONG, "3600000", AT_LEAST(0),
            .topic_name = "message.timestamp.after.max.ms",
            .help = "How far ahead of the broker's clock a producer's time may be."),
        SETTING("log.segment.bytes", INT, "1073741824", AT_LEAST(MIB),
            .topic_name = "segment.bytes",
            .help = "The size at which a partition starts a new segment file."),
        SETTING("log.roll.ms", LONG, "604800000", AT_LEAST(1),
            .topic_name = "segment.ms",
            .help = "The age at which a partition starts a new segment file."),
        SETTING("log.roll.hours", INT, NULL, AT_LEAST(1), .is_synonym = true, .scale = HOUR_MS),
        SETTING("log.roll.jitter.ms", LONG, "0", AT_LEAST(0),
            .topic_name = "segment.jitter.ms",
            .help = "The most that is taken off that age at random, so that partitions do not all "
                    "roll at once."),
        SETTING("log.roll.jitter.hours", INT, NULL, AT_LEAST(0), .is_synonym = true, .scale = HOUR_MS),
        SETTING("log.index.interval.bytes", INT, "4096", AT_LEAST(0),
            .topic_name = "index.interval.bytes",
            .help = "The bytes of records between two entries of a segment's index."),
        SETTING("log.index.size.max.bytes", INT, "10485760", AT_LEAST(4),
            .topic_name = "segment.index.bytes",
            .help = "The size of a segment's index at which a partition starts a new segment."),
        SETTING("log.preallocate", BOOLEAN, "false", .topic_name = "preallocate",
            .help = "Whether a new segment takes all its disk space at once, rather than in "
                    "steps."),
    )},

    {"Compression", TREATMENT_HONOURED, NULL, SETTINGS(
        SETTING("compression.type", STRING, "producer",
            .choices = "uncompressed, gzip, snappy, lz4, zstd, producer",
            .topic_name = "compression.type",
            .help = "The codec in which batches are stored. `producer` keeps each as it came, "
                    "which is the fastest. With any other, a batch that came in another codec is "
                    "rewritten."),
        SETTING("compression.gzip.level", INT, "-1", BETWEEN(-1, 9), .refuses_zero = true,
            .topic_name = "compression.gzip.level",
            .help = "The level at which the broker writes gzip; -1 is zlib's default."),
        SETTING("compression.lz4.level", INT, "9", BETWEEN(1, 17),
            .topic_name = "compression.lz4.level",
            .help = "The level at which the broker writes lz4. As in Kafka, 9 stands for the fast "
                    "compressor."),
        SETTING("compression.zstd.level", INT, "3", BETWEEN(-131072, 22),
            .topic_name = "compression.zstd.level",
            .help = "The level at which the broker writes zstd."),
    )},

    {"Retention", TREATMENT_HONOURED, NULL, SETTINGS(
        SETTING("log.cleanup.policy", LIST, "delete", .choices = "compact, delete",
            .topic_name = "cleanup.policy",
            .help = "`delete` drops old segments. `compact` keeps the last record of each key, and "
                    "every record needs one. With neither, everything is kept."),
        SETTING("log.retention.ms", LONG, "604800000", AT_LEAST(-1), .topic_name = "retention.ms",
            .help = "The age of its newest record at which a segment is dropped; -1 is never."),
        SETTING("log.retention.minutes", INT, NULL, .is_synonym = true, .scale = MINUTE_MS),
        SETTING("log.retention.hours", INT, NULL, .is_synonym = true, .scale = HOUR_MS),
        SETTING("log.retention.bytes", LONG, "-1", .topic_name = "retention.bytes",
            .help = "A partition's oldest segment is dropped while the others hold this many "
                    "bytes. Negative: no limit."),
        SETTING("log.retention.check.interval.ms", LONG, "300000", AT_LEAST(1),
            .help = "How often partitions are checked for segments to drop."),
        SETTING("log.initial.task.delay.ms", LONG, "30000", AT_LEAST(0),
            .help = "How long after the start the first check comes."),
        SETTING("log.segment.delete.delay.ms", LONG, "60000", AT_LEAST(0),
            .topic_name = "file.delete.delay.ms",
            .help = "How long the files of a dropped segment stay on disk."),
    )},

    {"Compaction", TREATMENT_HONOURED, NULL, SETTINGS(
        SETTING("log.cleaner.min.cleanable.ratio", DOUBLE, "0.5", BETWEEN(0, 1),
            .topic_name = "min.cleanable.dirty.ratio",
            .help = "The share of a partition's bytes that must be uncompacted before it is "
                    "compacted."),
        SETTING("log.cleaner.min.compaction.lag.ms", LONG, "0", AT_LEAST(0),
            .topic_name = "min.compaction.lag.ms",
            .help = "How long a record is safe from compaction."),
        SETTING("log.cleaner.max.compaction.lag.ms", LONG, LONGEST, AT_LEAST(1),
            .topic_name = "max.compaction.lag.ms",
            .help = "The age at which a record is compacted, whatever the share."),
        SETTING("log.cleaner.delete.retention.ms", LONG, "86400000", AT_LEAST(0),
            .topic_name = "delete.retention.ms",
            .help = "How long a tombstone stays after its first compaction."),
        SETTING("log.cleaner.enable", BOOLEAN, "true",
            .help = "Whether anything is compacted, committed offsets included."),
        SETTING("log.cleaner.threads", INT, "1", BETWEEN(0, 256),
            .help = "How many partitions are compacted at once."),
        SETTING("log.cleaner.backoff.ms", LONG, "15000", AT_LEAST(0),
            .help = "How long the cleaner waits when there is nothing to compact."),
        SETTING("log.cleaner.dedupe.buffer.size", LONG, "134217728", AT_LEAST(KIB),
            .help = "The cleaner's memory for keys. With less, it takes more passes."),
        SETTING("log.cleaner.io.max.bytes.per.second", DOUBLE, "1.7976931348623157E308",
            .help = "The most that the cleaner reads and writes in a second."),
    )},

    {"Transactions", TREATMENT_HONOURED, NULL, SETTINGS(
        SETTING("transaction.max.timeout.ms", INT, "900000", AT_LEAST(1),
            .help = "The longest `transaction.timeout.ms` that a producer may ask for."),
        SETTING("transaction.abort.timed.out.transaction.cleanup.interval.ms", INT, "10000",
            AT_LEAST(1), .help = "The longest that a transaction stays open past its timeout."),
        SETTING("transactional.id.expiration.ms", INT, "604800000", AT_LEAST(1),
            .help = "How long a transactional id is kept after its last use."),
        SETTING("transactional.id.protection.ms", INT, "3600000", AT_LEAST(0),
            .help = "How long it is kept even when new ids need its memory."),
        SETTING("transaction.remove.expired.transaction.cleanup.interval.ms", INT, "3600000",
            AT_LEAST(1), .help = "The longest that a transactional id is kept past its expiry."),
        SETTING("transaction.partition.verification.enable", BOOLEAN, "true",
            .help = "Whether a write in transaction version 1 must find its partition in the "
                    "transaction. If not, a late one can leave a transaction hanging."),
        SETTING("transaction.state.log.num.partitions", INT, "50",
            BETWEEN(1, MOST_PARTITIONS_IN_A_CHANGE),
            .help = "The partitions that `__transaction_state` is made with."),
        SETTING("transaction.state.log.segment.bytes", INT, "104857600", AT_LEAST(MIB),
            .help = "The `segment.bytes` that it is made with."),
    )},

    {"Committed offsets", TREATMENT_HONOURED, NULL, SETTINGS(
        SETTING("offsets.topic.num.partitions", INT, "50",
            BETWEEN(1, MOST_PARTITIONS_IN_A_CHANGE),
            .help = "The partitions that `__consumer_offsets` is made with."),
        SETTING("offsets.topic.segment.bytes", INT, "104857600", AT_LEAST(MIB),
            .help = "The `segment.bytes` that it is made with."),
        SETTING("offsets.retention.minutes", INT, "10080", AT_LEAST(1),
            .help = "How long offsets are kept once their group is empty, or no longer reads "
                    "their topic."),
        SETTING("offsets.retention.check.interval.ms", LONG, "600000", AT_LEAST(1),
            .help = "How often groups are checked for offsets to expire."),
        SETTING("offset.metadata.max.bytes", INT, "4096",
            .help = "The longest text that a commit may carry."),
    )},

    {"Groups", TREATMENT_HONOURED, NULL, SETTINGS(
        SETTING("group.coordinator.rebalance.protocols", LIST, "classic,consumer,streams",
            .choices = "classic, consumer, share, streams",
            .help = "The protocols that groups may use. It must have `classic`. `share` and "
                    "`streams` add nothing."),
        SETTING("group.min.session.timeout.ms", INT, "6000",
            .help = "The shortest session that a member of a classic group may ask for."),
        SETTING("group.max.session.timeout.ms", INT, "1800000",
            .help = "The longest one."),
        SETTING("group.initial.rebalance.delay.ms", INT, "3000", AT_LEAST(0),
            .help = "How long an empty classic group waits for more members to join."),
        SETTING("group.max.size", INT, "2147483647", AT_LEAST(1),
            .help = "The most members of a classic group."),
        SETTING("group.consumer.session.timeout.ms", INT, "45000", AT_LEAST(1),
            .help = "How long a member on the consumer protocol may go without a heartbeat."),
        SETTING("group.consumer.min.session.timeout.ms", INT, "45000", AT_LEAST(1),
            .help = "The least that this may be set to."),
        SETTING("group.consumer.max.session.timeout.ms", INT, "60000", AT_LEAST(1),
            .help = "The most that this may be set to."),
        SETTING("group.consumer.heartbeat.interval.ms", INT, "5000", AT_LEAST(1),
            .help = "How often such a member is told to send one. It must be under the session."),
        SETTING("group.consumer.min.heartbeat.interval.ms", INT, "5000", AT_LEAST(1),
            .help = "The least that this may be set to."),
        SETTING("group.consumer.max.heartbeat.interval.ms", INT, "15000", AT_LEAST(1),
            .help = "The most that this may be set to."),
        SETTING("group.consumer.max.size", INT, "2147483647", AT_LEAST(1),
            .help = "The most members of a group on the consumer protocol."),
        SETTING("group.consumer.assignors", LIST, "uniform,range", .choices = "uniform, range",
            .help = "The assignors that members may name. The first is the default."),
        SETTING("group.consumer.migration.policy", STRING, "bidirectional",
            .choices = "disabled, upgrade, downgrade, bidirectional",
            .help = "Which ways a group with members may move between the two protocols. An "
                    "upgrade is from classic to consumer."),
    )},
    {},
};
/* clang-format on */
