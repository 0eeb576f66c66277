package wadi.formats;

import com.fasterxml.jackson.databind.JsonNode;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.apache.avro.AvroTypeException;
import org.apache.avro.Schema;
import org.apache.avro.generic.GenericData;
import org.apache.avro.generic.GenericDatumReader;
import org.apache.avro.generic.GenericDatumWriter;
import org.apache.avro.io.DecoderFactory;
import org.apache.avro.io.Encoder;
import org.apache.avro.io.EncoderFactory;

/** Writes random values with one schema, and reads them with another. */
final class Resolution {
    private static final GenericData DATA = new GenericData().setFastReaderEnabled(false);
    /** Reads what needs no resolving, without the resolver's grammar and its gaps. */
    private static final GenericData FAST = new GenericData().setFastReaderEnabled(true);

    private Resolution() {}

    /** What Java wrote and what should be read, each in its own schema's encoding. Without the second, the verdict says why. */
    record Outcome(byte[] written, byte[] same, byte[] read, String verdict) {}

    static List<Outcome> answer(JsonNode question) throws IOException {
        Schema writer = new Schema.Parser().parse(question.get("Writer").asText());
        Schema reader = new Schema.Parser().parse(question.get("Reader").asText());
        Values values = new Values(question.get("Seed").asLong());
        List<Outcome> outcomes = new ArrayList<>();
        for (int i = 0; i < question.get("Values").asInt(); i++) {
            outcomes.add(resolve(writer, reader, write(writer, values.draw(writer, 0), i % 2 == 1)));
        }
        return outcomes;
    }

    private static Outcome resolve(Schema writer, Schema reader, byte[] written) throws IOException {
        Object original = read(writer, writer, written);
        byte[] same = write(writer, new Meaning().keep(writer, original, writer, read(writer, writer, written)), false);
        Object resolved;
        try {
            resolved = read(writer, reader, written);
        } catch (AvroTypeException refused) {
            return new Outcome(written, same, null, "refused by Java");
        } catch (NullPointerException bug) {
            // Its grammar for some records that hold themselves has gaps.
            return new Outcome(written, same, null, "no answer");
        }
        Schema renamed = Schema.applyAliases(writer, reader);
        Meaning meaning = new Meaning();
        try {
            resolved = meaning.keep(renamed, read(renamed, renamed, written), reader, resolved);
        } catch (Meaning.Changed changed) {
            return new Outcome(written, same, null, changed.getMessage());
        }
        return new Outcome(written, same, write(reader, resolved, false), meaning.converted ? "converted" : "read as by Java");
    }

    static Object read(Schema writer, Schema reader, byte[] data) throws IOException {
        // Avro 1.12.2 refuses an array unless the data has room for it in the reader's schema, which may be wider.
        byte[] padded = Arrays.copyOf(data, data.length + 4096);
        return new GenericDatumReader<>(writer, reader, writer == reader ? FAST : DATA).read(null, DecoderFactory.get().binaryDecoder(padded, null));
    }

    /** In blocks, arrays and maps come in several parts that each have a size. */
    static byte[] write(Schema schema, Object value, boolean inBlocks) throws IOException {
        ByteArrayOutputStream out = new ByteArrayOutputStream();
        Encoder encoder = inBlocks ? new EncoderFactory().configureBlockSize(64).blockingBinaryEncoder(out, null) : EncoderFactory.get().binaryEncoder(out, null);
        new GenericDatumWriter<>(schema, DATA).write(value, encoder);
        encoder.flush();
        return out.toByteArray();
    }
}
