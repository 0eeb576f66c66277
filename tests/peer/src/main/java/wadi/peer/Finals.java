package wadi.peer;

import java.time.Duration;
import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.common.utils.Bytes;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.Aggregator;
import org.apache.kafka.streams.kstream.EmitStrategy;
import org.apache.kafka.streams.kstream.Grouped;
import org.apache.kafka.streams.kstream.Initializer;
import org.apache.kafka.streams.kstream.KStream;
import org.apache.kafka.streams.kstream.KTable;
import org.apache.kafka.streams.kstream.Materialized;
import org.apache.kafka.streams.kstream.SessionWindows;
import org.apache.kafka.streams.kstream.Suppressed;
import org.apache.kafka.streams.kstream.TimeWindows;
import org.apache.kafka.streams.kstream.Windowed;
import org.apache.kafka.streams.state.WindowStore;

/** The final results of windowed aggregations, in each {@link Job.Style}. */
record Finals<K>(StreamsBuilder builder, Job job, Serde<K> keys) {
    private static final String STORE = "aggregates";

    <V, A> KStream<Windowed<K>, A> aggregate(KStream<K, V> stream, TimeWindows windows, Serde<A> aggregates, Initializer<A> zero, Aggregator<K, V, A> add) {
        if (job.style() == Job.Style.BY_HAND) {
            builder.addStateStore(job.store().keyValue(STORE, keys, Serdes.ByteArray()));
            return stream.process(() -> new HandWindows<>(STORE, windows, aggregates, zero, add), STORE);
        }
        var windowed = stream.groupByKey(Grouped.with(keys, null)).windowedBy(windows);
        Materialized<K, A, WindowStore<Bytes, byte[]>> store = job.store().named(STORE, keys, aggregates);
        if (job.style() == Job.Style.SUPPRESS) {
            return suppressed(windowed.aggregate(zero, add, store));
        }
        // A window must outlast its closing to be given out.
        store.withRetention(Duration.ofMillis(2 * windows.size() + windows.gracePeriodMs()));
        return windowed.emitStrategy(EmitStrategy.onWindowClose()).aggregate(zero, add, store).toStream();
    }

    <V> KStream<Windowed<K>, Long> count(KStream<K, V> stream, TimeWindows windows) {
        return aggregate(stream, windows, Serdes.Long(), () -> 0L, (key, value, count) -> count + 1);
    }

    <V> KStream<Windowed<K>, Long> countSessions(KStream<K, V> stream, Duration gap) {
        if (job.style() == Job.Style.BY_HAND) {
            builder.addStateStore(job.store().keyValue(STORE, keys, Serdes.ByteArray()));
            return stream.process(() -> new HandSessions<K, V>(STORE, gap.toMillis()), STORE);
        }
        var windowed = stream.groupByKey(Grouped.with(keys, null)).windowedBy(SessionWindows.ofInactivityGapWithNoGrace(gap));
        if (job.style() == Job.Style.SUPPRESS) {
            return suppressed(windowed.count(job.store().named(STORE, keys, Serdes.Long())));
        }
        return windowed.emitStrategy(EmitStrategy.onWindowClose()).count(job.store().named(STORE, keys, Serdes.Long())).toStream();
    }

    private <A> KStream<Windowed<K>, A> suppressed(KTable<Windowed<K>, A> updates) {
        return updates.suppress(Suppressed.untilWindowCloses(Suppressed.BufferConfig.unbounded())).toStream();
    }
}
