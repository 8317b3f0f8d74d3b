// Kafka's side of test_codec.py: makes frames with Kafka's own codec, and says how it reads them.
//
// Standard input is what `codec_main describe` printed. Only the keys and version ranges are taken
// from it: fields, types and nullability come from the layouts in the client's jar.

import com.fasterxml.jackson.core.json.JsonReadFeature;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.json.JsonMapper;
import java.lang.reflect.Field;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.*;
import java.util.function.Supplier;
import org.apache.kafka.common.Uuid;
import org.apache.kafka.common.message.*;
import org.apache.kafka.common.protocol.*;
import org.apache.kafka.common.protocol.types.RawTaggedField;
import org.apache.kafka.common.record.internal.MemoryRecords;

public class CodecOracle {
    static final ObjectMapper JSON =
        JsonMapper.builder().enable(JsonReadFeature.ALLOW_JAVA_COMMENTS).build();
    static final HexFormat HEX = HexFormat.of();
    static final int MIXED_SAMPLES = 6, DAMAGES_A_SAMPLE = 12, UNKNOWN_TAG = 300;
    // The bytes that turn a length or count into null, empty, one, huge or a longer varint.
    static final byte[] DAMAGE = {0, 1, 2, 0x7f, (byte) 0x80, (byte) 0xff};

    enum Filling {
        FULL, // every field away from its default, and no array empty
        NULLS, // the same, but null wherever that is allowed
        MIXED // also defaults, empty and long values, and tags that nobody declares
    }

    final ApiMessageType api;
    final boolean isRequest;
    final int minVersion, maxVersion;
    final JsonNode layout;
    final Random random;
    short version;
    Filling filling;
    boolean sawBadText;

    CodecOracle(JsonNode declared) throws Exception {
        api = ApiMessageType.fromApiKey(declared.get("key").shortValue());
        isRequest = declared.get("is_request").asBoolean();
        minVersion = Math.max(declared.get("min_version").asInt(), api.lowestSupportedVersion());
        maxVersion =
            Math.min(declared.get("max_version").asInt(), api.highestSupportedVersion(true));
        String name = api.name + (isRequest ? "Request" : "Response");
        String path = "/common/message/" + name + ".json";
        layout = JSON.readTree(ApiMessageType.class.getResourceAsStream(path));
        random = new Random(path.hashCode());
    }

    public static void main(String[] arguments) throws Exception {
        List<Object> messages = new ArrayList<>();
        for (JsonNode declared : JSON.readTree(System.in).get("messages"))
            messages.add(new CodecOracle(declared).report());
        Map<String, Short> errors = new HashMap<>();
        for (Errors error : Errors.values())
            errors.put(error.name(), error.code());
        JSON.writeValue(System.out, Map.of("messages", messages, "errors", errors));
    }

    Map<String, Object> report() throws Exception {
        List<Object> cases = new ArrayList<>();
        for (version = (short) minVersion; version <= maxVersion; version++) {
            addCases(cases, Filling.FULL);
            addCases(cases, Filling.NULLS);
            for (int i = 0; i < MIXED_SAMPLES; i++)
                addCases(cases, Filling.MIXED);
        }
        return Map.of("name", api.name, "key", api.apiKey(), "is_request", isRequest,
            "min_version", api.lowestSupportedVersion(),
            "max_version", api.highestSupportedVersion(true),
            "defaults", defaults(newBody(), layout), "cases", cases);
    }

    // Frames

    ApiMessage newBody() {
        return isRequest ? api.newRequest() : api.newResponse();
    }

    short headerVersion() {
        return isRequest ? api.requestHeaderVersion(version) : api.responseHeaderVersion(version);
    }

    void addCases(List<Object> cases, Filling how) throws Exception {
        filling = how;
        int id = random.nextInt();
        Message header = !isRequest ? new ResponseHeaderData().setCorrelationId(id)
            : new RequestHeaderData().setRequestApiKey(api.apiKey()).setRequestApiVersion(version)
                .setCorrelationId(id).setClientId(wantsNull() ? null : randomText());
        if (headerVersion() == header.highestSupportedVersion())
            addUnknownTag(header);
        Message body = fill(newBody(), layout);
        byte[] frame = encode(header, body);
        cases.add(read(frame, id, true));

        if (how == Filling.FULL)
            for (byte[] damaged : withEachFieldNull(() -> encode(header, body), body, layout))
                cases.add(read(damaged, id, false));
        cases.add(read(Arrays.copyOf(frame, frame.length + 3), id, false));
        for (int i = 0; i < DAMAGES_A_SAMPLE; i++) {
            // The first four bytes say which message this is, or which request it answers.
            byte[] damaged = frame.clone();
            damaged[random.nextInt(4, frame.length)] = DAMAGE[random.nextInt(DAMAGE.length)];
            cases.add(read(damaged, id, false));
        }
    }

    // Kafka will not write a null where it is forbidden. So each field in turn is emptied, and its
    // length, which ends at the first byte that changes, is overwritten.
    List<byte[]> withEachFieldNull(Supplier<byte[]> encoder, Message struct, JsonNode structLayout)
            throws Exception {
        List<byte[]> frames = new ArrayList<>();
        for (JsonNode field : fieldsOf(structLayout)) {
            if (!within(field.get("versions"), version))
                continue;
            Field member = member(struct, field);
            Object value = member.get(struct), empty = emptyOf(member.getType());
            Object first = value instanceof Collection<?> items ? items.iterator().next() : value;
            if (first instanceof Message inner)
                frames.addAll(withEachFieldNull(encoder, inner, structOf(field)));
            if (empty == null)
                continue;
            member.set(struct, empty);
            byte[] frame = encoder.get();
            member.set(struct, value);
            int end = Arrays.mismatch(frame, encoder.get()) + 1;
            if (within(layout.get("flexibleVersions"), version))
                frame[end - 1] = 0;
            else
                Arrays.fill(frame, end - (value instanceof String ? 2 : 4), end, (byte) -1);
            frames.add(frame);
        }
        return frames;
    }

    // Null for a type that has no length.
    static Object emptyOf(Class<?> type) throws Exception {
        for (Object empty : List.of("", new byte[0], ByteBuffer.allocate(0), MemoryRecords.EMPTY,
                new ArrayList<>()))
            if (type.isInstance(empty))
                return empty;
        return Collection.class.isAssignableFrom(type) ? type.getConstructor().newInstance() : null;
    }

    byte[] encode(Message header, Message body) {
        ByteBuffer first = MessageUtil.toByteBufferAccessor(header, headerVersion()).buffer();
        ByteBuffer second = MessageUtil.toByteBufferAccessor(body, version).buffer();
        return ByteBuffer.allocate(first.remaining() + second.remaining())
            .put(first).put(second).array();
    }

    Map<String, Object> read(byte[] frame, int id, boolean intact) throws Exception {
        Map<String, Object> result = new HashMap<>(Map.of("key", api.apiKey(),
            "is_request", isRequest, "version", version, "correlation_id", id,
            "frame", HEX.formatHex(frame), "intact", intact));
        Message header = isRequest ? new RequestHeaderData() : new ResponseHeaderData();
        Message body = newBody();
        try {
            ByteBufferAccessor bytes = new ByteBufferAccessor(ByteBuffer.wrap(frame));
            header.read(bytes, headerVersion());
            body.read(bytes, version);
        } catch (RuntimeException refusal) {
            result.put("refused", refusal.toString());
            return result;
        }
        sawBadText = false;
        Map<String, Object> values = Map.of("header", dumpHeader(header),
            "body", dump(body, layout),
            "encoded", HEX.formatHex(encode(header, tidy(body, layout))));
        // Java replaces bytes that are not UTF-8, and we pass them on: compare the verdict alone.
        if (!sawBadText)
            result.putAll(values);
        return result;
    }

    // Kafka's layouts, and the classes made from them

    static boolean within(JsonNode range, int number) {
        if (range == null || range.asText().equals("none"))
            return false;
        String[] ends = range.asText().replace("+", "-" + Short.MAX_VALUE).split("-");
        return Integer.parseInt(ends[0]) <= number
            && number <= Integer.parseInt(ends[ends.length - 1]);
    }

    // Those that exist in any of the versions under test.
    List<JsonNode> fieldsOf(JsonNode struct) {
        List<JsonNode> fields = new ArrayList<>();
        for (JsonNode field : struct.path("fields"))
            for (int number = minVersion; number <= maxVersion; number++)
                if (within(field.get("versions"), number)) {
                    fields.add(field);
                    break;
                }
        return fields;
    }

    static String itemType(JsonNode field) {
        return field.get("type").asText().replace("[]", "");
    }

    // The layout of the structs that a field holds, or null.
    JsonNode structOf(JsonNode field) {
        for (JsonNode common : layout.path("commonStructs"))
            if (common.get("name").asText().equals(itemType(field)))
                return common;
        return field.has("fields") ? field : null;
    }

    Message newStruct(JsonNode field) throws Exception {
        String name = newBody().getClass().getName() + "$" + itemType(field);
        return (Message) Class.forName(name).getConstructor().newInstance();
    }

    static Field member(Message struct, JsonNode field) throws Exception {
        String name = field.get("name").asText();
        Field member = struct.getClass()
            .getDeclaredField(Character.toLowerCase(name.charAt(0)) + name.substring(1));
        member.setAccessible(true);
        return member;
    }

    // Seeded values

    boolean sometimes() {
        return filling == Filling.MIXED && random.nextInt(4) == 0;
    }

    boolean wantsNull() {
        return filling == Filling.NULLS || sometimes();
    }

    int randomLength() {
        return sometimes() ? (random.nextInt(4) == 0 ? 130 : 0) : random.nextInt(1, 6);
    }

    String randomText() {
        StringBuilder text = new StringBuilder();
        for (int i = randomLength(); i > 0; i--)
            text.append(random.nextInt(20) == 0 ? '\u20ac' : (char) random.nextInt('a', 'z'));
        return text.toString();
    }

    byte[] randomBytes() {
        byte[] bytes = new byte[randomLength()];
        random.nextBytes(bytes);
        return bytes;
    }

    void addUnknownTag(Message struct) {
        if (sometimes())
            struct.unknownTaggedFields().add(new RawTaggedField(UNKNOWN_TAG, randomBytes()));
    }

    Message fill(Message struct, JsonNode structLayout) throws Exception {
        for (JsonNode field : fieldsOf(structLayout)) {
            if (!within(field.get("versions"), version) || sometimes())
                continue;
            Field member = member(struct, field);
            Object initial = member.get(struct), value = null;
            if (!within(field.get("nullableVersions"), version) || !wantsNull())
                do {
                    value = randomValue(field, member.getType());
                } while (filling != Filling.MIXED && value.equals(initial));
            member.set(struct, value);
        }
        if (within(layout.get("flexibleVersions"), version))
            addUnknownTag(struct);
        return struct;
    }

    @SuppressWarnings("unchecked")
    Object randomValue(JsonNode field, Class<?> type) throws Exception {
        if (!field.get("type").asText().startsWith("[]"))
            return randomItem(field, type);
        Collection<Object> items = (Collection<Object>) emptyOf(type);
        for (int i = sometimes() ? 0 : random.nextInt(1, 3); i > 0; i--)
            items.add(randomItem(field, null));
        return items;
    }

    Object randomItem(JsonNode field, Class<?> type) throws Exception {
        return switch (itemType(field)) {
            case "bool" -> random.nextBoolean();
            case "int8" -> (byte) random.nextInt();
            case "int16" -> (short) random.nextInt();
            case "uint16" -> random.nextInt(1 << 16);
            case "int32" -> random.nextInt();
            case "int64" -> random.nextLong();
            case "float64" -> random.nextGaussian();
            case "uuid" -> new Uuid(random.nextLong(), random.nextLong());
            case "string" -> randomText();
            case "bytes" ->
                type == ByteBuffer.class ? ByteBuffer.wrap(randomBytes()) : randomBytes();
            case "records" -> MemoryRecords.readableRecords(ByteBuffer.wrap(randomBytes()));
            default -> fill(newStruct(field), structOf(field));
        };
    }

    // Values, printed as codec_main prints them

    Map<String, Object> dumpHeader(Message header) throws Exception {
        header.unknownTaggedFields().clear();
        if (!(header instanceof RequestHeaderData request))
            return Map.of("correlation_id", ((ResponseHeaderData) header).correlationId());
        Map<String, Object> values = new HashMap<>(Map.of("key", request.requestApiKey(),
            "version", request.requestApiVersion(), "correlation_id", request.correlationId()));
        values.put("client_id", dump(request.clientId(), null));
        return values;
    }

    Object dump(Object value, JsonNode structLayout) throws Exception {
        if (value instanceof Message struct) {
            Map<String, Object> values = new LinkedHashMap<>();
            for (JsonNode field : fieldsOf(structLayout))
                values.put(field.get("name").asText(),
                    dump(member(struct, field).get(struct), structOf(field)));
            return values;
        }
        if (value instanceof Collection<?> items) {
            List<Object> values = new ArrayList<>();
            for (Object item : items)
                values.add(dump(item, structLayout));
            return values;
        }
        if (value instanceof String text) {
            sawBadText |= text.indexOf('\ufffd') >= 0;
            value = text.getBytes(StandardCharsets.UTF_8);
        }
        if (value instanceof MemoryRecords records)
            value = records.buffer();
        if (value instanceof ByteBuffer buffer)
            value = MessageUtil.byteBufferToArray(buffer);
        if (value instanceof Uuid id)
            return HEX.toHexDigits(id.getMostSignificantBits())
                + HEX.toHexDigits(id.getLeastSignificantBits());
        if (value instanceof Double number)
            return Double.doubleToRawLongBits(number);
        return value instanceof byte[] bytes ? HEX.formatHex(bytes) : value;
    }

    Map<String, Object> defaults(Message struct, JsonNode structLayout) throws Exception {
        Map<String, Object> values = new LinkedHashMap<>();
        for (JsonNode field : fieldsOf(structLayout)) {
            JsonNode inner = structOf(field);
            Object value = dump(member(struct, field).get(struct), inner);
            values.put(field.get("name").asText(),
                inner == null ? value : Arrays.asList(value, defaults(newStruct(field), inner)));
        }
        return values;
    }

    // Takes out what we never send: unknown tags, and null for a response's records.
    Message tidy(Message struct, JsonNode structLayout) throws Exception {
        struct.unknownTaggedFields().clear();
        for (JsonNode field : fieldsOf(structLayout)) {
            Field member = member(struct, field);
            Object value = member.get(struct);
            if (value == null && !isRequest && itemType(field).equals("records"))
                member.set(struct, MemoryRecords.EMPTY);
            for (Object item : value instanceof Collection<?> items ? items : Arrays.asList(value))
                if (item instanceof Message inner)
                    tidy(inner, structOf(field));
        }
        return struct;
    }
}
