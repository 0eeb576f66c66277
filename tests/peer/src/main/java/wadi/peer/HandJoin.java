package wadi.peer;

import java.nio.ByteBuffer;
import java.util.Arrays;
import org.apache.kafka.streams.kstream.ValueJoiner;
import org.apache.kafka.streams.processor.api.Record;

/** A join of two merged streams. An entry is a key's recent records in order of arrival: each one's time, side, length and value. */
final class HandJoin extends Sweeping<String, HandJoin.Sided, String, byte[]> {
    record Sided(boolean left, byte[] value) {}

    private static final int HEAD = Long.BYTES + 1 + Integer.BYTES;
    /** A key's entry is trimmed whenever it has a record, so only those of quiet keys wait this many windows. */
    private static final int SWEEP_EVERY = 10;

    private final long within;
    private final ValueJoiner<byte[], byte[], byte[]> joiner;
    private long nextSweep;

    HandJoin(String store, long within, ValueJoiner<byte[], byte[], byte[]> joiner) {
        super(store);
        this.within = within;
        this.joiner = joiner;
    }

    @Override
    public void process(Record<String, Sided> record) {
        long time = record.timestamp();
        if (time >= nextSweep) {
            sweep(time);
            nextSweep = time + SWEEP_EVERY * within;
        }
        Sided own = record.value();
        byte[] entry = store.get(record.key());
        entry = entry == null ? new byte[0] : expire(record.key(), entry, time);
        for (ByteBuffer from = ByteBuffer.wrap(entry); from.hasRemaining();) {
            long then = from.getLong();
            boolean left = from.get() == 1;
            byte[] value = new byte[from.getInt()];
            from.get(value);
            if (left != own.left() && Math.abs(time - then) <= within) {
                context().forward(record.withValue(left ? joiner.apply(value, own.value()) : joiner.apply(own.value(), value)));
            }
        }
        ByteBuffer to = ByteBuffer.allocate(entry.length + HEAD + own.value().length).put(entry);
        store.put(record.key(), to.putLong(time).put((byte) (own.left() ? 1 : 0)).putInt(own.value().length).put(own.value()).array());
    }

    @Override
    byte[] expire(String key, byte[] entry, long now) {
        ByteBuffer from = ByteBuffer.wrap(entry);
        int kept = 0;
        while (kept < entry.length && from.getLong(kept) + within < now) {
            kept += HEAD + from.getInt(kept + HEAD - Integer.BYTES);
        }
        return kept == 0 ? entry : Arrays.copyOfRange(entry, kept, entry.length);
    }
}
