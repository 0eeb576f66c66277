package wadi.formats;

import java.math.BigDecimal;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.TreeMap;
import org.apache.avro.AvroTypeException;
import org.apache.avro.Conversion;
import org.apache.avro.Conversions;
import org.apache.avro.LogicalType;
import org.apache.avro.LogicalTypes;
import org.apache.avro.Schema;
import org.apache.avro.data.TimeConversions;
import org.apache.avro.generic.GenericData;
import org.apache.avro.generic.GenericRecord;

/**
 * Compares what Java's resolver gave with what was written. The resolver ignores logical types and
 * the names of records, and rounds numbers. This converts what can be converted, and objects to the rest.
 */
final class Meaning {
    private static final Map<String, Conversion<?>> CONVERSIONS = Map.of(
            "decimal", new Conversions.DecimalConversion(),
            "date", new TimeConversions.DateConversion(),
            "time-millis", new TimeConversions.TimeMillisConversion(),
            "time-micros", new TimeConversions.TimeMicrosConversion(),
            "timestamp-millis", new TimeConversions.TimestampMillisConversion(),
            "timestamp-micros", new TimeConversions.TimestampMicrosConversion(),
            "local-timestamp-millis", new TimeConversions.LocalTimestampMillisConversion(),
            "local-timestamp-micros", new TimeConversions.LocalTimestampMicrosConversion());

    boolean converted;

    static final class Changed extends RuntimeException {
        Changed(String how) {
            super("Java gives " + how);
        }
    }

    /** Returns the resolved value with the written one's meaning, and its maps sorted. */
    Object keep(Schema writer, Object written, Schema reader, Object resolved) {
        Schema w = branch(writer, written);
        Schema r = branch(reader, resolved);
        switch (r.getType()) {
            case RECORD:
                if (!w.getName().equals(r.getName())) {
                    throw new Changed("another record");
                }
                GenericRecord record = (GenericRecord) resolved;
                for (Schema.Field field : r.getFields()) {
                    Schema.Field source = w.getField(field.name());
                    Object value = record.get(field.pos());
                    record.put(field.pos(), source == null
                            ? keep(field.schema(), value, field.schema(), value)
                            : keep(source.schema(), ((GenericRecord) written).get(source.pos()), field.schema(), value));
                }
                return record;
            case ARRAY:
                List<Object> items = new ArrayList<>();
                for (Object item : (List<?>) resolved) {
                    items.add(keep(w.getElementType(), ((List<?>) written).get(items.size()), r.getElementType(), item));
                }
                return items;
            case MAP:
                Map<String, Object> entries = new TreeMap<>();
                ((Map<?, ?>) resolved).forEach((key, value) -> entries.put(key.toString(), keep(w.getValueType(), ((Map<?, ?>) written).get(key), r.getValueType(), value)));
                return entries;
            default:
                return scalar(w, written, r, resolved);
        }
    }

    private static Schema branch(Schema schema, Object value) {
        return schema.isUnion() ? schema.getTypes().get(GenericData.get().resolveUnion(schema, value)) : schema;
    }

    private Object scalar(Schema w, Object written, Schema r, Object resolved) {
        // A type that an alias has renamed has its logical type only as a property.
        LogicalType from = LogicalTypes.fromSchemaIgnoreInvalid(w);
        LogicalType to = r.getLogicalType();
        boolean sameForm = w.getType() == r.getType() || r.getType() == Schema.Type.LONG;
        if (!sameForm && (from != null || to != null)) {
            throw new Changed("another logical type");
        }
        if (!sameForm && (written instanceof Integer || written instanceof Long)
                && new BigDecimal(((Number) resolved).doubleValue()).compareTo(BigDecimal.valueOf(((Number) written).longValue())) != 0) {
            throw new Changed("a rounded number");
        }
        if (from == null || to == null || Objects.equals(w.getObjectProps(), r.getObjectProps())) {
            return resolved;
        }
        Object value = logical(w, written);
        Conversion<?> conversion = CONVERSIONS.get(to.getName());
        if (!conversion.getConvertedType().isInstance(value)) {
            throw new Changed("another logical type");
        }
        converted = true;
        try {
            Object raw = Conversions.convertToRawType(value, r, to, conversion);
            Object back = logical(r, raw);
            if (value instanceof BigDecimal decimal ? decimal.compareTo((BigDecimal) back) == 0 : value.equals(back)) {
                return raw;
            }
        } catch (ArithmeticException | AvroTypeException noRoom) {
            // As below.
        }
        throw new Changed("another unit or scale, in which the value has no exact form");
    }

    private static Object logical(Schema schema, Object raw) {
        Object unread = raw instanceof ByteBuffer buffer ? buffer.duplicate() : raw;
        LogicalType type = LogicalTypes.fromSchema(schema);
        return Conversions.convertToLogicalType(unread, schema, type, CONVERSIONS.get(type.getName()));
    }
}
