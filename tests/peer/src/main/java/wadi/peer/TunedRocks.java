package wadi.peer;

import java.util.Map;
import org.apache.kafka.streams.state.RocksDBConfigSetter;
import org.rocksdb.BlockBasedTableConfig;
import org.rocksdb.Cache;
import org.rocksdb.LRUCache;
import org.rocksdb.Options;

/**
 * Gives all the stores of a process one block cache, and sizes their write buffers, which may have
 * filters. Tables have Bloom filters by default.
 */
public final class TunedRocks implements RocksDBConfigSetter {
    private static Cache blocks;

    @Override
    public void setConfig(String store, Options options, Map<String, Object> settings) {
        var tables = (BlockBasedTableConfig) options.tableFormatConfig();
        if (blocks == null) {
            blocks = new LRUCache(megabytes(settings, "bench.rocks.cache.mb", 64));
        }
        options.setTableFormatConfig(tables.setBlockCache(blocks));
        options.setWriteBufferSize(megabytes(settings, "bench.rocks.buffer.mb", 32));
        if (settings.containsKey("bench.rocks.buffer.filter")) {
            options.setMemtablePrefixBloomSizeRatio(0.05).setMemtableWholeKeyFiltering(true);
        }
    }

    private static long megabytes(Map<String, Object> settings, String name, int usual) {
        return Long.parseLong(settings.getOrDefault(name, usual).toString()) << 20;
    }

    @Override
    public void close(String store, Options options) {}
}
