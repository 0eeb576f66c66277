package wadi.peer;

import java.util.ArrayList;
import java.util.List;
import org.apache.kafka.streams.KeyValue;
import org.apache.kafka.streams.processor.api.ContextualProcessor;
import org.apache.kafka.streams.processor.api.ProcessorContext;
import org.apache.kafka.streams.state.KeyValueStore;

/**
 * An operator written by hand, which keeps all that a key has in one entry of a key-value store,
 * and goes over them all now and then. That spares it the DSL's window stores, which are slow.
 */
abstract class Sweeping<K, V, L, W> extends ContextualProcessor<K, V, L, W> {
    private final String name;
    protected KeyValueStore<K, byte[]> store;

    Sweeping(String store) {
        name = store;
    }

    @Override
    public void init(ProcessorContext<L, W> context) {
        super.init(context);
        store = context.getStateStore(name);
    }

    /** Returns what is left of an entry: the same array if nothing has changed, and an empty one if nothing is. */
    abstract byte[] expire(K key, byte[] entry, long now);

    final void sweep(long now) {
        List<KeyValue<K, byte[]>> changes = new ArrayList<>();
        try (var entries = store.all()) {
            entries.forEachRemaining(entry -> {
                byte[] left = expire(entry.key, entry.value, now);
                if (left != entry.value) {
                    changes.add(KeyValue.pair(entry.key, left.length == 0 ? null : left));
                }
            });
        }
        changes.forEach(change -> store.put(change.key, change.value));
    }
}
