package wadi.connect;

import static org.apache.kafka.connect.data.Schema.*;

import io.debezium.data.VariableScaleDecimal;
import io.debezium.time.MicroTime;
import io.debezium.time.Year;
import io.debezium.time.ZonedTime;
import io.debezium.time.ZonedTimestamp;
import java.math.BigDecimal;
import java.time.LocalTime;
import java.time.OffsetDateTime;
import java.time.OffsetTime;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import org.apache.kafka.connect.data.Decimal;
import org.apache.kafka.connect.data.Schema;
import org.apache.kafka.connect.data.SchemaBuilder;
import org.apache.kafka.connect.data.Struct;
import org.apache.kafka.connect.json.JsonConverter;

/** Prints what JsonConverter writes for values that PostgreSQL's connector does not give: a name, a space and a record on each line. */
public final class Samples {
    public static void main(String[] args) throws Exception {
        var usual = Echo.converter(Map.of());
        var numeric = Echo.converter(Map.of("decimal.format", "numeric"));
        var keepsNulls = Echo.converter(Map.of("replace.null.with.default", "false"));

        var integers = SchemaBuilder.struct().field("a", INT8_SCHEMA).field("b", INT16_SCHEMA).field("c", INT32_SCHEMA).field("d", INT64_SCHEMA).build();
        print("integers", usual, integers,
            new Struct(integers).put("a", Byte.MIN_VALUE).put("b", Short.MIN_VALUE).put("c", Integer.MAX_VALUE).put("d", Long.MAX_VALUE));
        print("doubles", usual, arrayOf(FLOAT64_SCHEMA), List.of(1e21, Double.MIN_VALUE, Double.NaN, Double.NEGATIVE_INFINITY));
        print("float", usual, FLOAT32_SCHEMA, 0.1f);
        print("string", usual, STRING_SCHEMA, "\0\b\t\n\f\r\u001f \"\\/<&>\u007f\u00e9\u2028\ufffd\ud83d\ude00");
        print("half-a-pair", usual, STRING_SCHEMA, "\ud83d");

        var cents = List.of("0.00", "1.27", "1.28", "-1.28", "-1.29", "-0.01", "92233720368547758.08").stream().map(BigDecimal::new).toList();
        print("decimals", usual, arrayOf(Decimal.schema(2)), cents);
        print("numeric-decimals", numeric, arrayOf(Decimal.schema(2)), cents);
        print("thousands", usual, Decimal.schema(-3), new BigDecimal("12E+3"));
        print("numeric-thousands", numeric, Decimal.schema(-3), new BigDecimal("12E+3"));
        print("variable", usual, VariableScaleDecimal.schema(), VariableScaleDecimal.fromLogical(VariableScaleDecimal.schema(), new BigDecimal("-7")));

        print("number-keys", usual, SchemaBuilder.map(INT32_SCHEMA, OPTIONAL_STRING_SCHEMA).build(), new TreeMap<>(Map.of(-1, "a", 2, "b")));
        var point = SchemaBuilder.struct().field("x", INT32_SCHEMA).build();
        print("struct-keys", usual, SchemaBuilder.map(point, BOOLEAN_SCHEMA).build(), Map.of(new Struct(point).put("x", 1), true));

        var defaults = SchemaBuilder.struct()
            .field("n", SchemaBuilder.int32().optional().defaultValue(7).build())
            .field("price", Decimal.builder(2).optional().defaultValue(new BigDecimal("1.50")).build()).build();
        print("defaults", usual, defaults, new Struct(defaults));
        print("nulls", keepsNulls, defaults, new Struct(defaults));
        print("null-payload", usual, OPTIONAL_STRING_SCHEMA, null);
        print("no-schema", usual, null, Map.of("n", 1));
        print("no-envelope", Echo.converter(Map.of("schemas.enable", "false")), defaults, new Struct(defaults));

        print("micro-time", usual, MicroTime.schema(), MicroTime.toMicroOfDay(LocalTime.parse("23:59:59.000001"), false));
        print("zoned-time", usual, ZonedTime.schema(), ZonedTime.toIsoString(OffsetTime.parse("09:30+02:00"), null));
        print("year", usual, Year.schema(), 2026);
        print("offsets", usual, arrayOf(ZonedTimestamp.schema()), Arrays.stream(new String[] {"2026-03-01T09:30-03:30", "1900-01-01T00:00+00:19:32"})
            .map(text -> ZonedTimestamp.toIsoString(OffsetDateTime.parse(text), null)).toList());
    }

    private static Schema arrayOf(Schema items) {
        return SchemaBuilder.array(items).build();
    }

    private static void print(String name, JsonConverter converter, Schema schema, Object value) throws Exception {
        System.out.print(name + " ");
        Echo.print(converter.fromConnectData("topic", schema, value));
    }
}
