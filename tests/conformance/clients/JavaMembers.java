import java.io.BufferedReader;
import java.io.FileOutputStream;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.SubscriptionPattern;
import org.apache.kafka.common.serialization.StringDeserializer;

/**
 * Members of groups, on Kafka's own client, many in one JVM. Each appends the values that it reads
 * to its file. A line of input is a command, and is echoed once it has been carried out:
 *
 * <pre>
 * start FILE ADDRESS GROUP TOPIC,...|^PATTERN [SETTING=VALUE]...
 * stop FILE
 * </pre>
 */
public class JavaMembers extends Thread {
    private final String[] words;
    private volatile boolean stopping;

    private JavaMembers(String[] words) {
        this.words = words;
        setDaemon(true);
    }

    public static void main(String[] unused) throws Exception {
        Map<String, JavaMembers> members = new HashMap<>();
        var input = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = input.readLine()) != null; System.out.println(line)) {
            String[] words = line.split(" ");
            if (words[0].equals("start")) {
                members.put(words[1], new JavaMembers(words));
                members.get(words[1]).start();
            } else {
                members.get(words[1]).stopping = true;
                members.remove(words[1]).join();
            }
        }
    }

    @Override
    public void run() {
        Map<String, Object> settings = new HashMap<>();
        settings.put("bootstrap.servers", words[2]);
        settings.put("group.id", words[3]);
        for (String setting : List.of(words).subList(5, words.length))
            settings.put(setting.split("=")[0], setting.split("=")[1]);
        var text = new StringDeserializer();
        try (var output = new PrintStream(new FileOutputStream(words[1], true), true);
                var consumer = new KafkaConsumer<>(settings, text, text)) {
            if (words[4].startsWith("^"))
                consumer.subscribe(new SubscriptionPattern(words[4]));
            else
                consumer.subscribe(List.of(words[4].split(",")));
            while (!stopping)
                for (var record : consumer.poll(Duration.ofMillis(50)))
                    output.println(record.value());
        } catch (Exception failure) {
            failure.printStackTrace();
        }
    }
}
