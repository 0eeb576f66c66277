package wadi.peer;

import java.nio.ByteBuffer;
import org.apache.kafka.streams.processor.api.ContextualProcessor;
import org.apache.kafka.streams.processor.api.ProcessorContext;
import org.apache.kafka.streams.processor.api.Record;
import org.apache.kafka.streams.state.KeyValueStore;

/** Nexmark's third query by hand. It takes each seller, and the ids of that seller's auctions, in any order. */
final class HandSellers extends ContextualProcessor<Long, Object, Long, Nexmark.Seller> {
    static final String SELLERS = "sellers";
    static final String WAITING = "waiting";

    private KeyValueStore<Long, Nexmark.Seller> sellers;
    private KeyValueStore<Long, byte[]> waiting;

    @Override
    public void init(ProcessorContext<Long, Nexmark.Seller> context) {
        super.init(context);
        sellers = context.getStateStore(SELLERS);
        waiting = context.getStateStore(WAITING);
    }

    @Override
    public void process(Record<Long, Object> record) {
        if (record.value() instanceof Nexmark.Seller seller) {
            sellers.put(record.key(), seller);
            if (waiting.get(record.key()) != null) {
                for (ByteBuffer auctions = ByteBuffer.wrap(waiting.delete(record.key())); auctions.hasRemaining();) {
                    context().forward(new Record<>(auctions.getLong(), seller, record.timestamp()));
                }
            }
            return;
        }
        Long auction = (Long) record.value();
        Nexmark.Seller seller = sellers.get(record.key());
        if (seller != null) {
            context().forward(new Record<>(auction, seller, record.timestamp()));
            return;
        }
        byte[] before = waiting.get(record.key());
        before = before == null ? new byte[0] : before;
        waiting.put(record.key(), ByteBuffer.allocate(before.length + Long.BYTES).put(before).putLong(auction).array());
    }
}
