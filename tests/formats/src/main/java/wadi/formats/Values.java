package wadi.formats;

import java.math.BigInteger;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import org.apache.avro.LogicalTypes;
import org.apache.avro.Schema;
import org.apache.avro.generic.GenericData;

/** Draws values of an Avro schema, with a liking for those at the edge of a type. */
final class Values {
    private static final long[] EDGES = {0, 1, -1, 1 << 24, (1 << 24) + 1, Integer.MAX_VALUE, Integer.MIN_VALUE, 1L << 53, (1L << 53) + 1, Long.MAX_VALUE, Long.MIN_VALUE};
    private static final String[] WORDS = {"", "a", "b", "A", "long enough to fill a block", "naïve", "日本", "𝄞"};
    private final Random random;

    Values(long seed) {
        random = new Random(seed);
    }

    Object draw(Schema schema, int depth) {
        // A schema that holds itself does so in an array, or in a union whose first branch is null.
        int size = depth > 6 ? 0 : random.nextInt(4);
        switch (schema.getType()) {
            case RECORD:
                GenericData.Record record = new GenericData.Record(schema);
                schema.getFields().forEach(field -> record.put(field.pos(), draw(field.schema(), depth + 1)));
                return record;
            case ARRAY:
                List<Object> items = new ArrayList<>();
                for (int i = 0; i < size; i++) {
                    items.add(draw(schema.getElementType(), depth + 1));
                }
                return items;
            case MAP:
                Map<String, Object> entries = new LinkedHashMap<>();
                for (int i = 0; i < size; i++) {
                    entries.put(word(), draw(schema.getValueType(), depth + 1));
                }
                return entries;
            case UNION:
                return draw(schema.getTypes().get(depth > 6 ? 0 : random.nextInt(schema.getTypes().size())), depth + 1);
            default:
                return scalar(schema);
        }
    }

    private Object scalar(Schema schema) {
        boolean isTime = schema.getLogicalType() != null && schema.getLogicalType().getName().startsWith("time-");
        return switch (schema.getType()) {
            case BOOLEAN -> random.nextBoolean();
            case INT -> isTime ? random.nextInt(86_400_000) : (int) number();
            case LONG -> isTime ? random.nextLong(86_400_000_000L) : number();
            case FLOAT -> random.nextInt(8) == 0 ? Float.NaN : (float) random.nextGaussian();
            case DOUBLE -> random.nextInt(8) == 0 ? -0.0 : random.nextGaussian();
            case STRING -> word();
            case ENUM -> new GenericData.EnumSymbol(schema, schema.getEnumSymbols().get(random.nextInt(schema.getEnumSymbols().size())));
            case BYTES -> ByteBuffer.wrap(schema.getLogicalType() instanceof LogicalTypes.Decimal ? digits() : word().getBytes(StandardCharsets.UTF_8));
            case FIXED -> new GenericData.Fixed(schema, fixed(schema));
            default -> null;
        };
    }

    private long number() {
        return random.nextInt(3) == 0 ? EDGES[random.nextInt(EDGES.length)] : random.nextInt(-2000, 2000) * (long) Math.pow(1000, random.nextInt(3));
    }

    private String word() {
        return WORDS[random.nextInt(WORDS.length)];
    }

    private int sixDigits() {
        return random.nextInt(-999, 1000) * (int) Math.pow(10, random.nextInt(4));
    }

    private byte[] digits() {
        return BigInteger.valueOf(sixDigits()).toByteArray();
    }

    private byte[] fixed(Schema schema) {
        if (schema.getLogicalType() instanceof LogicalTypes.Decimal) {
            return ByteBuffer.allocate(Long.BYTES).putLong(sixDigits()).array();
        }
        byte[] bytes = new byte[schema.getFixedSize()];
        random.nextBytes(bytes);
        return bytes;
    }
}
