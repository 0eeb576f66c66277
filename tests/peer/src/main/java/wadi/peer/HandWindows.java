package wadi.peer;

import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.TreeMap;
import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.streams.kstream.Aggregator;
import org.apache.kafka.streams.kstream.Initializer;
import org.apache.kafka.streams.kstream.TimeWindows;
import org.apache.kafka.streams.kstream.Windowed;
import org.apache.kafka.streams.kstream.internals.TimeWindow;
import org.apache.kafka.streams.processor.api.Record;

/** Final results of fixed windows. An entry is a key's open windows in order: each one's start, length and aggregate. */
final class HandWindows<K, V, A> extends Sweeping<K, V, Windowed<K>, A> {
    private final TimeWindows windows;
    private final Serde<A> aggregates;
    private final Initializer<A> zero;
    private final Aggregator<K, V, A> add;
    private long now;
    private long nextClosing;

    HandWindows(String store, TimeWindows windows, Serde<A> aggregates, Initializer<A> zero, Aggregator<K, V, A> add) {
        super(store);
        this.windows = windows;
        this.aggregates = aggregates;
        this.zero = zero;
        this.add = add;
    }

    private long lifetime() {
        return windows.sizeMs + windows.gracePeriodMs();
    }

    private long firstStartAfter(long time) {
        return (time / windows.advanceMs + 1) * windows.advanceMs;
    }

    @Override
    public void process(Record<K, V> record) {
        now = Math.max(now, record.timestamp());
        if (now >= nextClosing) {
            sweep(now);
            nextClosing = firstStartAfter(now - lifetime()) + lifetime();
        }
        TreeMap<Long, byte[]> open = new TreeMap<>();
        byte[] entry = store.get(record.key());
        for (ByteBuffer from = ByteBuffer.wrap(entry == null ? new byte[0] : entry); from.hasRemaining();) {
            open.put(from.getLong(), nextAggregate(from));
        }
        long first = firstStartAfter(Math.max(record.timestamp() - windows.sizeMs, now - lifetime()));
        for (long start = first; start <= record.timestamp(); start += windows.advanceMs) {
            open.compute(start, (ignored, before) -> aggregates.serializer().serialize("",
                add.apply(record.key(), record.value(), before == null ? zero.apply() : decode(before))));
        }
        int size = 0;
        for (byte[] aggregate : open.values()) {
            size += Long.BYTES + Integer.BYTES + aggregate.length;
        }
        ByteBuffer to = ByteBuffer.allocate(size);
        open.forEach((start, aggregate) -> to.putLong(start).putInt(aggregate.length).put(aggregate));
        store.put(record.key(), size == 0 ? null : to.array());
    }

    @Override
    byte[] expire(K key, byte[] entry, long now) {
        ByteBuffer from = ByteBuffer.wrap(entry);
        while (from.hasRemaining() && from.getLong(from.position()) + lifetime() <= now) {
            long start = from.getLong();
            context().forward(new Record<>(new Windowed<>(key, new TimeWindow(start, start + windows.sizeMs)), decode(nextAggregate(from)), now));
        }
        return from.position() == 0 ? entry : Arrays.copyOfRange(entry, from.position(), entry.length);
    }

    private static byte[] nextAggregate(ByteBuffer from) {
        byte[] aggregate = new byte[from.getInt()];
        from.get(aggregate);
        return aggregate;
    }

    private A decode(byte[] aggregate) {
        return aggregates.deserializer().deserialize("", aggregate);
    }
}
