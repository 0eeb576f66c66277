package wadi.connect;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.util.Map;
import org.apache.kafka.connect.data.ConnectSchema;
import org.apache.kafka.connect.json.JsonConverter;

/** Reads each line of its input as a sink connector would, and prints it again in each decimal.format. */
public final class Echo {
    public static void main(String[] args) throws IOException {
        var usual = converter(Map.of());
        var numeric = converter(Map.of("decimal.format", "numeric"));
        for (String line : new String(System.in.readAllBytes(), UTF_8).split("\n")) {
            var read = usual.toConnectData("topic", line.getBytes(UTF_8));
            ConnectSchema.validateValue(read.schema(), read.value());
            print(usual.fromConnectData("topic", read.schema(), read.value()));
            print(numeric.fromConnectData("topic", read.schema(), read.value()));
        }
    }

    static JsonConverter converter(Map<String, String> settings) {
        var converter = new JsonConverter();
        converter.configure(settings, false);
        return converter;
    }

    static void print(byte[] record) throws IOException {
        System.out.write(record);
        System.out.println();
    }
}
