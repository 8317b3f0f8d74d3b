import java.util.List;
import java.util.Properties;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.Grouped;
import org.apache.kafka.streams.kstream.Materialized;

/**
 * Counts the words of the topic "lines" into the topic "counts", by way of a repartition topic and
 * a RocksDB store. Its arguments are settings, as KEY=VALUE. It exits on any error that Streams
 * does not deal with itself.
 */
public class WordCount {
    public static void main(String[] arguments) {
        var settings = new Properties();
        for (String setting : arguments)
            settings.put(setting.split("=")[0], setting.split("=")[1]);
        settings.put("default.key.serde", Serdes.StringSerde.class);
        settings.put("default.value.serde", Serdes.StringSerde.class);

        var builder = new StreamsBuilder();
        builder.<String, String>stream("lines")
                .flatMapValues(line -> List.of(line.split(" ")))
                .groupBy((key, word) -> word, Grouped.as("words"))
                .count(Materialized.as("totals"))
                .toStream()
                .mapValues(count -> count.toString())
                .to("counts");

        var streams = new KafkaStreams(builder.build(), settings);
        streams.setUncaughtExceptionHandler(failure -> {
            failure.printStackTrace();
            Runtime.getRuntime().halt(1);
            return null;
        });
        streams.start();
    }
}
