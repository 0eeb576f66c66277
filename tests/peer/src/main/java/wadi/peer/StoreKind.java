package wadi.peer;

import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.common.utils.Bytes;
import org.apache.kafka.streams.kstream.Materialized;
import org.apache.kafka.streams.processor.StateStore;
import org.apache.kafka.streams.state.KeyValueStore;
import org.apache.kafka.streams.state.StoreBuilder;
import org.apache.kafka.streams.state.Stores;

/**
 * Where a case keeps its state. ROCKSDB_CACHED is what the DSL gives by default. MEMORY is a tree.
 * HASH is the LRU store, a hash map, with room for all of a case's keys; it has no windows.
 */
enum StoreKind {
    ROCKSDB_CACHED,
    ROCKSDB,
    MEMORY_CACHED,
    MEMORY,
    HASH_CACHED,
    HASH;

    private static final int ROOM = 1 << 18;

    boolean onDisk() {
        return name().startsWith("ROCKSDB");
    }

    private boolean hashed() {
        return name().startsWith("HASH");
    }

    private boolean cached() {
        return name().endsWith("CACHED");
    }

    <K, V> StoreBuilder<KeyValueStore<K, V>> keyValue(String name, Serde<K> keys, Serde<V> values) {
        var supplier = onDisk() ? Stores.persistentKeyValueStore(name) : hashed() ? Stores.lruMap(name, ROOM) : Stores.inMemoryKeyValueStore(name);
        var builder = Stores.keyValueStoreBuilder(supplier, keys, values);
        return cached() ? builder.withCachingEnabled() : builder;
    }

    <K, V> Materialized<K, V, KeyValueStore<Bytes, byte[]>> table(String name, Serde<K> keys, Serde<V> values) {
        return hashed() ? with(Materialized.as(Stores.lruMap(name, ROOM)), keys, values) : named(name, keys, values);
    }

    /** Leaves the choice between disk and memory to {@link Job#builder}. */
    <K, V, S extends StateStore> Materialized<K, V, S> named(String name, Serde<K> keys, Serde<V> values) {
        return with(Materialized.as(name), keys, values);
    }

    private <K, V, S extends StateStore> Materialized<K, V, S> with(Materialized<K, V, S> store, Serde<K> keys, Serde<V> values) {
        store.withKeySerde(keys).withValueSerde(values);
        return cached() ? store : store.withCachingDisabled();
    }
}
