import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.stream.Stream;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.clients.producer.RecordMetadata;
import org.apache.kafka.common.TopicCollection;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.Uuid;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/**
 * Drives Kafka's own client, on its defaults, and prints what it sees for test_java_client.py to
 * judge. Usage: JavaClient ADDRESS COMMAND TOPIC [ARGUMENT]...
 */
public class JavaClient {
    private final Map<String, Object> settings = new HashMap<>();
    private final String topic;

    private JavaClient(String address, String topic) {
        settings.put("bootstrap.servers", address);
        this.topic = topic;
    }

    public static void main(String[] words) throws Exception {
        var client = new JavaClient(words[0], words[2]);
        switch (words[1]) {
            case "produce" -> client.produce(Integer.parseInt(words[3]), words[4].split(","));
            case "consume" -> client.consume(Long.parseLong(words[3]));
            case "create" -> client.create(Integer.parseInt(words[3]));
            case "describe" -> client.describe();
            case "delete" -> client.delete();
            default -> throw new IllegalArgumentException(words[1]);
        }
    }

    /** Writes `count` keyed records with each codec, and prints "partition offset value". */
    private void produce(int count, String[] codecs) throws Exception {
        var text = new StringSerializer();
        for (String codec : codecs) {
            settings.put("compression.type", codec);
            try (var producer = new KafkaProducer<>(settings, text, text)) {
                var sent = new ArrayList<Future<RecordMetadata>>();
                for (int i = 0; i < count; i++)
                    sent.add(producer.send(new ProducerRecord<>(topic, "key" + i, codec + i)));
                for (int i = 0; i < count; i++)
                    print(sent.get(i).get().partition(), sent.get(i).get().offset(), codec + i);
            }
        }
    }

    /** Reads every partition from `time` to its end, and prints "partition offset value". */
    private void consume(long time) {
        var text = new StringDeserializer();
        try (var consumer = new KafkaConsumer<>(settings, text, text)) {
            var times = new HashMap<TopicPartition, Long>();
            for (var each : consumer.partitionsFor(topic))
                times.put(new TopicPartition(topic, each.partition()), time);
            consumer.assign(times.keySet());
            var ends = consumer.endOffsets(times.keySet());
            consumer.offsetsForTimes(times).forEach((partition, found) ->
                consumer.seek(partition, found == null ? ends.get(partition) : found.offset()));
            var partitions = ends.keySet();
            while (partitions.stream().anyMatch(each -> consumer.position(each) < ends.get(each)))
                for (var record : consumer.poll(Duration.ofMillis(100)))
                    print(record.partition(), record.offset(), record.value());
        }
    }

    /** Prints the new topic's id and a setting, and then the error from making it again. */
    private void create(int partitions) throws Exception {
        var wanted = new NewTopic(topic, partitions, (short) 1);
        wanted.configs(Map.of("segment.ms", "60000"));
        try (var admin = Admin.create(settings)) {
            var created = admin.createTopics(List.of(wanted));
            var setting = created.config(topic).get().get("segment.ms");
            print(hex(created.topicId(topic).get()), setting.value());
            try {
                admin.createTopics(List.of(wanted)).all().get();
            } catch (ExecutionException refusal) {
                print(refusal.getCause().getClass().getSimpleName());
            }
        }
    }

    /** Prints "id partitions port", as found by name and then by the id in the list of topics. */
    private void describe() throws Exception {
        try (var admin = Admin.create(settings)) {
            var id = admin.listTopics().namesToListings().get().get(topic).topicId();
            var byName = admin.describeTopics(List.of(topic)).allTopicNames().get().get(topic);
            var ids = TopicCollection.ofTopicIds(List.of(id));
            var byId = admin.describeTopics(ids).allTopicIds().get().get(id);
            for (var found : List.of(byName, byId)) {
                var partitions = found.partitions();
                print(hex(found.topicId()), partitions.size(), partitions.get(0).leader().port());
            }
        }
    }

    private void delete() throws Exception {
        try (var admin = Admin.create(settings)) {
            admin.deleteTopics(List.of(topic)).all().get();
        }
    }

    private static String hex(Uuid id) {
        return "%016x%016x".formatted(id.getMostSignificantBits(), id.getLeastSignificantBits());
    }

    private static void print(Object... values) {
        System.out.println(String.join(" ", Stream.of(values).map(String::valueOf).toList()));
    }
}
