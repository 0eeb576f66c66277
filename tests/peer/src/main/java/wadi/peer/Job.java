package wadi.peer;

import com.alibaba.fastjson2.JSON;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.module.blackbird.BlackbirdModule;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.Properties;
import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.StreamsConfig;
import org.apache.kafka.streams.TopologyConfig;
import org.apache.kafka.streams.state.BuiltInDslStoreSuppliers;

/** A benchmark's topics, and the tunings that are choices in code. The defaults are the shipped side's. */
record Job(Properties settings) {
    /** How windows and joins are written: with the DSL, holding results back in either of its ways, or with the Processor API. */
    enum Style { SUPPRESS, EMIT_ON_CLOSE, BY_HAND }

    enum Library { JACKSON, BLACKBIRD, FASTJSON }

    String input() {
        return settings.getProperty("bench.input");
    }

    String other() {
        return settings.getProperty("bench.other");
    }

    String output() {
        return settings.getProperty("bench.output");
    }

    StoreKind store() {
        return StoreKind.valueOf(settings.getProperty("bench.store", "ROCKSDB_CACHED"));
    }

    Style style() {
        return Style.valueOf(settings.getProperty("bench.style", "SUPPRESS"));
    }

    StreamsBuilder builder() {
        if (!store().onDisk()) {
            settings.put(StreamsConfig.DSL_STORE_SUPPLIERS_CLASS_CONFIG, BuiltInDslStoreSuppliers.InMemoryDslStoreSuppliers.class);
        }
        return new StreamsBuilder(new TopologyConfig(new StreamsConfig(settings)));
    }

    <T> Serde<T> json(Class<T> type) {
        return switch (Library.valueOf(settings.getProperty("bench.json", "JACKSON"))) {
            case JACKSON -> jackson(new ObjectMapper(), type);
            case BLACKBIRD -> jackson(new ObjectMapper().registerModule(new BlackbirdModule()), type);
            case FASTJSON -> Serdes.serdeFrom(
                (topic, value) -> value == null ? null : JSON.toJSONBytes(value),
                (topic, data) -> data == null ? null : JSON.parseObject(data, type));
        };
    }

    private static <T> Serde<T> jackson(ObjectMapper mapper, Class<T> type) {
        var writer = mapper.writerFor(type);
        var reader = mapper.readerFor(type);
        return Serdes.serdeFrom(
            (topic, value) -> value == null ? null : unchecked(() -> writer.writeValueAsBytes(value)),
            (topic, data) -> data == null ? null : unchecked(() -> reader.<T>readValue(data)));
    }

    private interface Coding<T> {
        T run() throws IOException;
    }

    private static <T> T unchecked(Coding<T> coding) {
        try {
            return coding.run();
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }
}
