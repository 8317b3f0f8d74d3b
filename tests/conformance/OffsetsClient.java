import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.InvalidOffsetException;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringDeserializer;

/**
 * Drives Kafka's own consumer over partition 0 of a topic, and prints what it sees for
 * test_java_offsets.py to judge. Usage: OffsetsClient ADDRESS GROUP TOPIC COMMAND [ARGUMENT]...
 */
public class OffsetsClient {
    private static final Duration MOMENT = Duration.ofMillis(20);

    private final Map<String, Object> settings = new HashMap<>();
    private final TopicPartition partition;

    private OffsetsClient(String address, String group, String topic) {
        settings.put("bootstrap.servers", address);
        settings.put("group.id", group);
        settings.put("enable.auto.commit", false);
        settings.put("auto.offset.reset", "earliest");
        settings.put("max.poll.records", 10);
        settings.put("fetch.max.wait.ms", 10);
        partition = new TopicPartition(topic, 0);
    }

    public static void main(String[] words) {
        var client = new OffsetsClient(words[0], words[1], words[2]);
        switch (words[3]) {
            case "commit" -> client.commit();
            case "seek" -> client.seek();
            case "reset" -> client.reset();
            case "die" -> client.die(words[4].equals("before"), Long.parseLong(words[5]));
            default -> throw new IllegalArgumentException(words[3]);
        }
    }

    private KafkaConsumer<String, String> open() {
        var text = new StringDeserializer();
        var consumer = new KafkaConsumer<>(settings, text, text);
        consumer.assign(List.of(partition));
        return consumer;
    }

    private List<ConsumerRecord<String, String>> take(KafkaConsumer<String, String> consumer) {
        while (true) {
            var records = consumer.poll(MOMENT).records(partition);
            if (!records.isEmpty())
                return records;
        }
    }

    private OffsetAndMetadata committed() {
        try (var consumer = open()) {
            return consumer.committed(consumer.assignment()).get(partition);
        }
    }

    /** Three consumers each take a poll and commit in their own way, and a fourth follows. */
    private void commit() {
        try (var consumer = open()) {
            print("sync", take(consumer).get(0).offset());
            consumer.commitSync();
        }
        try (var consumer = open()) {
            print("async", take(consumer).get(0).offset());
            var failures = new ArrayList<Exception>();
            consumer.commitAsync((offsets, failure) -> failures.add(failure));
            consumer.pause(consumer.assignment());
            while (failures.isEmpty())
                consumer.poll(MOMENT);
            print("failure", failures.get(0));
        }
        settings.putAll(Map.of("enable.auto.commit", true, "auto.commit.interval.ms", 20));
        try (var consumer = open()) {
            settings.put("enable.auto.commit", false);
            print("auto", take(consumer).get(0).offset());
            consumer.pause(consumer.assignment());
            while (committed().offset() != consumer.position(partition))
                consumer.poll(MOMENT);
        }
        print("epoch", committed().leaderEpoch().orElseThrow());
    }

    private void seek() {
        try (var consumer = open()) {
            print("committed", take(consumer).get(0).offset());
            consumer.seek(partition, 33);
            print("sought", take(consumer).get(0).offset());
            consumer.seekToBeginning(List.of());
            print("beginning", take(consumer).get(0).offset());
            consumer.seekToEnd(List.of());
            print("end", consumer.position(partition));
        }
    }

    /** For each policy: the first offset read, the end if there is none, or the exception. */
    private void reset() {
        for (String policy : List.of("earliest", "latest", "none")) {
            settings.put("auto.offset.reset", policy);
            try (var consumer = open()) {
                long end = consumer.endOffsets(List.of(partition)).get(partition);
                List<ConsumerRecord<String, String>> records = List.of();
                while (records.isEmpty() && consumer.position(partition) != end)
                    records = consumer.poll(MOMENT).records(partition);
                print(policy, records.isEmpty() ? end : records.get(0).offset());
            } catch (InvalidOffsetException refusal) {
                print(policy, refusal.getClass().getSimpleName());
            }
        }
    }

    /** Commits each poll before or after it handles the records, and dies in the midst of one. */
    private void die(boolean commitsFirst, long lastOffset) {
        var consumer = open();
        while (true) {
            var records = take(consumer);
            if (commitsFirst)
                consumer.commitSync();
            for (var record : records) {
                print(record.offset(), record.value());
                if (record.offset() == lastOffset)
                    Runtime.getRuntime().halt(0);
            }
            if (!commitsFirst)
                consumer.commitSync();
        }
    }

    private static void print(Object name, Object value) {
        System.out.println(name + " " + value);
    }
}
