package wadi.peer;

import com.alibaba.fastjson2.annotation.JSONType;
import java.nio.ByteBuffer;
import java.time.Duration;
import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KeyValue;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.kstream.Grouped;
import org.apache.kafka.streams.kstream.JoinWindows;
import org.apache.kafka.streams.kstream.KStream;
import org.apache.kafka.streams.kstream.Produced;
import org.apache.kafka.streams.kstream.StreamJoined;
import org.apache.kafka.streams.kstream.TimeWindows;

/** The benchmark's cases that show one operator each. */
public final class Operators {
    private static final Serde<String> KEYS = Serdes.String();
    private static final Serde<byte[]> BYTES = Serdes.ByteArray();

    private Operators() {}

    @JSONType(orders = {"id", "card", "merchant", "cents", "currency", "country", "status", "online", "time"})
    public record Payment(String id, String card, String merchant, long cents, String currency, String country, String status, boolean online, long time) {}

    static void json(StreamsBuilder builder, Job job) {
        Serde<Payment> payments = job.json(Payment.class);
        builder.stream(job.input(), Consumed.with(KEYS, payments))
            .filter((key, payment) -> payment.status().equals("settled"))
            .to(job.output(), Produced.with(KEYS, payments));
    }

    static void window(StreamsBuilder builder, Job job) {
        new Finals<>(builder, job, KEYS)
            .count(stream(builder, job.input()), TimeWindows.ofSizeAndGrace(Duration.ofMinutes(1), Duration.ofSeconds(5)))
            .map((key, count) -> KeyValue.pair(key.key(), ByteBuffer.allocate(16).putLong(key.window().start()).putLong(count).array()))
            .to(job.output(), Produced.with(KEYS, BYTES));
    }

    static void tableJoin(StreamsBuilder builder, Job job) {
        var rows = builder.table(job.other(), Consumed.with(KEYS, BYTES), job.store().table("rows", KEYS, BYTES));
        stream(builder, job.input()).join(rows, Operators::halves).to(job.output(), Produced.with(KEYS, BYTES));
    }

    static void streamJoin(StreamsBuilder builder, Job job) {
        Duration within = Duration.ofSeconds(10);
        KStream<String, byte[]> left = stream(builder, job.input());
        KStream<String, byte[]> right = stream(builder, job.other());
        KStream<String, byte[]> pairs;
        if (job.style() == Job.Style.BY_HAND) {
            builder.addStateStore(job.store().keyValue("recent", KEYS, BYTES));
            pairs = left.mapValues(value -> new HandJoin.Sided(true, value))
                .merge(right.mapValues(value -> new HandJoin.Sided(false, value)))
                .process(() -> new HandJoin("recent", within.toMillis(), Operators::halves), "recent");
        } else {
            pairs = left.join(right, Operators::halves, JoinWindows.ofTimeDifferenceWithNoGrace(within), StreamJoined.with(KEYS, BYTES, BYTES));
        }
        pairs.to(job.output(), Produced.with(KEYS, BYTES));
    }

    static void rekey(StreamsBuilder builder, Job job) {
        stream(builder, job.input())
            .groupBy((key, value) -> "group-" + Integer.remainderUnsigned(ByteBuffer.wrap(value).getInt(), 1000), Grouped.with("groups", KEYS, BYTES))
            .count(job.store().table("counts", KEYS, Serdes.Long()))
            .toStream()
            .to(job.output(), Produced.with(KEYS, Serdes.Long()));
    }

    private static KStream<String, byte[]> stream(StreamsBuilder builder, String topic) {
        return builder.stream(topic, Consumed.with(KEYS, BYTES));
    }

    private static byte[] halves(byte[] left, byte[] right) {
        return ByteBuffer.allocate(left.length / 2 + right.length / 2).put(left, 0, left.length / 2).put(right, 0, right.length / 2).array();
    }
}
