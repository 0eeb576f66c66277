package wadi.peer;

import java.nio.ByteBuffer;
import org.apache.kafka.streams.kstream.Windowed;
import org.apache.kafka.streams.kstream.internals.SessionWindow;
import org.apache.kafka.streams.processor.api.Record;

/** Final counts of sessions, for input that is in order. An entry is a key's open session: its start, end and count. */
final class HandSessions<K, V> extends Sweeping<K, V, Windowed<K>, Long> {
    private static final long SWEEP_EVERY = 1000;

    private final long gap;
    private long nextSweep;

    HandSessions(String store, long gap) {
        super(store);
        this.gap = gap;
    }

    @Override
    public void process(Record<K, V> record) {
        long now = record.timestamp();
        if (now >= nextSweep) {
            sweep(now);
            nextSweep = now + SWEEP_EVERY;
        }
        byte[] entry = store.get(record.key());
        boolean open = entry != null && expire(record.key(), entry, now) == entry;
        long start = open ? ByteBuffer.wrap(entry).getLong(0) : now;
        long count = open ? ByteBuffer.wrap(entry).getLong(16) : 0;
        store.put(record.key(), ByteBuffer.allocate(24).putLong(start).putLong(now).putLong(count + 1).array());
    }

    @Override
    byte[] expire(K key, byte[] entry, long now) {
        ByteBuffer session = ByteBuffer.wrap(entry);
        if (session.getLong(8) + gap >= now) {
            return entry;
        }
        context().forward(new Record<>(new Windowed<>(key, new SessionWindow(session.getLong(0), session.getLong(8))), session.getLong(16), now));
        return new byte[0];
    }
}
