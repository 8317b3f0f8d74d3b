import static org.apache.kafka.common.utils.Utils.sleep;

import java.time.Duration;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.StringJoiner;
import org.apache.kafka.clients.consumer.ConsumerRebalanceListener;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.errors.InvalidProducerEpochException;
import org.apache.kafka.common.errors.InvalidTxnStateException;
import org.apache.kafka.common.errors.ProducerFencedException;
import org.apache.kafka.common.errors.TimeoutException;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/**
 * The roles "transactional" and "copier" of librdkafka_client.py on Kafka's own client, which
 * speaks transaction version 2. The copier's group is on the consumer protocol.
 */
public class HistoryClient implements ConsumerRebalanceListener {
    private final Map<String, String> given = new HashMap<>();
    private final List<ConsumerRecord<String, String>> inputs = new ArrayList<>();
    private final Random chance;
    private final KafkaProducer<String, String> producer;
    private int sentCount;

    private HistoryClient(List<String> options) {
        for (String option : options)
            given.put(option.split("=")[0], option.split("=")[1]);
        chance = new Random(Long.parseLong(given.get("seed")));
        var settings = commonSettings();
        settings.put("transactional.id", given.get("id"));
        settings.put("transaction.timeout.ms", given.get("transaction_timeout_ms"));
        producer = new KafkaProducer<>(settings, new StringSerializer(), new StringSerializer());
    }

    public static void main(String[] words) {
        var client = new HistoryClient(List.of(words).subList(1, words.length));
        try {
            insist(client.producer::initTransactions);
            if (words[0].equals("copier"))
                client.copy();
            else
                client.write();
        } catch (RuntimeException failure) {
            failure.printStackTrace();
            note(isFencing(failure) ? "fenced" : "failed " + failure + " " + failure.getCause());
            Runtime.getRuntime().halt(0);
        }
    }

    private static boolean isFencing(Throwable failure) {
        return failure instanceof ProducerFencedException
                || failure instanceof InvalidProducerEpochException
                || failure instanceof InvalidTxnStateException
                || failure != null && isFencing(failure.getCause());
    }

    private static void note(Object... words) {
        var line = new StringJoiner(" ").add(Long.toString(System.nanoTime()));
        for (Object word : words)
            line.add(word.toString().replace('\n', ' '));
        System.out.print(line + "\n");
    }

    private static void insist(Runnable call) {
        while (true) {
            try {
                call.run();
                return;
            } catch (TimeoutException unknown) {
                unknown.printStackTrace();
            }
        }
    }

    private Map<String, Object> commonSettings() {
        return new HashMap<>(Map.of("bootstrap.servers", given.get("address"),
                "reconnect.backoff.ms", 20, "reconnect.backoff.max.ms", 100,
                "retry.backoff.ms", 20, "retry.backoff.max.ms", 100));
    }

    private void dawdle() {
        sleep(chance.nextInt(Integer.parseInt(given.get("pause_ms"))));
    }

    private String send() {
        String[] partitions = given.get("to").split(",");
        String partition = partitions[chance.nextInt(partitions.length)];
        String[] place = partition.split("/");
        String value = given.get("name") + ":" + sentCount++;
        String padding = ".".repeat(chance.nextInt(Integer.parseInt(given.get("most_bytes"))));
        note("send", partition, value, "all");
        var record =
                new ProducerRecord<>(place[0], Integer.valueOf(place[1]), value, value + padding);
        producer.send(record, (stored, failure) -> {
            if (failure == null)
                note("acked", value, stored.hasOffset() ? stored.offset() : "");
        });
        return value;
    }

    /** Does the work in a transaction, aborts one in four, and says whether it committed. */
    private boolean transact(Runnable work) {
        producer.beginTransaction();
        note("begin");
        try {
            work.run();
            if (chance.nextInt(5) > 0) {
                producer.flush();
                dawdle();
            }
            if (chance.nextInt(4) > 0) {
                note("commit");
                insist(producer::commitTransaction);
                note("committed");
                return true;
            }
        } catch (KafkaException failure) {
            // If it is fatal, the abort fails with it too.
            failure.printStackTrace();
        }
        insist(producer::abortTransaction);
        note("aborted");
        return false;
    }

    private void write() {
        while (true) {
            transact(() -> {
                for (int left = chance.nextInt(8); left >= 0; left--)
                    send();
            });
            dawdle();
        }
    }

    private void copy() {
        var settings = commonSettings();
        settings.putAll(Map.of("group.id", given.get("group"), "group.protocol", "consumer",
                "isolation.level", "read_committed", "enable.auto.commit", false,
                "auto.offset.reset", "earliest", "fetch.max.wait.ms", 50));
        var text = new StringDeserializer();
        var consumer = new KafkaConsumer<>(settings, text, text);
        consumer.subscribe(List.of(given.get("from").split("/")[0]), this);
        while (true) {
            take(consumer.poll(Duration.ofMillis(inputs.isEmpty() ? 50 : 0)));
            var membership = consumer.groupMetadata();
            if (!inputs.isEmpty()
                    && transact(() -> producer.sendOffsetsToTransaction(copyInputs(), membership)))
                inputs.clear();
        }
    }

    private void take(ConsumerRecords<String, String> records) {
        for (var record : records) {
            String value = record.value().replaceFirst("(?<!\\.)\\.*$", "");
            note("read", nameOf(partitionOf(record)), record.offset(), value);
            inputs.add(record);
        }
    }

    private Map<TopicPartition, OffsetAndMetadata> copyInputs() {
        Map<TopicPartition, OffsetAndMetadata> ends = new HashMap<>();
        for (var input : inputs) {
            note("copy", send(), given.get("group"), nameOf(partitionOf(input)), input.offset());
            ends.put(partitionOf(input), new OffsetAndMetadata(input.offset() + 1));
        }
        return ends;
    }

    private static TopicPartition partitionOf(ConsumerRecord<?, ?> record) {
        return new TopicPartition(record.topic(), record.partition());
    }

    private static String nameOf(TopicPartition partition) {
        return partition.topic() + "/" + partition.partition();
    }

    @Override
    public void onPartitionsAssigned(Collection<TopicPartition> partitions) {
        for (var partition : partitions)
            note("seek", nameOf(partition));
    }

    @Override
    public void onPartitionsRevoked(Collection<TopicPartition> partitions) {
        inputs.removeIf(input -> partitions.contains(partitionOf(input)));
    }
}
