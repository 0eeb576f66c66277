package wadi.formats;

import com.amazonaws.services.schemaregistry.deserializers.GlueSchemaRegistryKafkaDeserializer;
import com.amazonaws.services.schemaregistry.serializers.GlueSchemaRegistryKafkaSerializer;
import com.amazonaws.services.schemaregistry.serializers.json.JsonDataWithSchema;
import com.fasterxml.jackson.databind.JsonNode;
import com.google.protobuf.DescriptorProtos.FileDescriptorProto;
import com.google.protobuf.Descriptors.Descriptor;
import com.google.protobuf.Descriptors.FileDescriptor;
import com.google.protobuf.DynamicMessage;
import com.google.protobuf.TextFormat;
import com.google.protobuf.TimestampProto;
import java.util.Base64;
import java.util.Map;
import org.apache.avro.Schema;
import org.apache.avro.generic.GenericDatumReader;
import org.apache.avro.io.DecoderFactory;
import software.amazon.awssdk.auth.credentials.AwsBasicCredentials;
import software.amazon.awssdk.auth.credentials.StaticCredentialsProvider;

/** Writes a value with Glue's Kafka serializer, and reads that and Wadi's bytes with its deserializer. */
final class Glue {
    private static final StaticCredentialsProvider DUMMY = StaticCredentialsProvider.create(AwsBasicCredentials.create("dummy", "dummy"));

    private Glue() {}

    record Exchange(byte[] written, String readOwn, String readWadis) {}

    static Exchange answer(JsonNode question) throws Exception {
        String endpoint = question.get("Endpoint").asText();
        if (!endpoint.startsWith("http://127.0.0.1:")) {
            throw new IllegalArgumentException("the endpoint must be the stand-in's, on loopback");
        }
        Map<String, Object> settings = Map.of(
                "endpoint", endpoint, "region", "us-east-1", "schemaAutoRegistrationEnabled", true,
                "dataFormat", question.get("Format").asText(), "compression", question.get("Compressed").asBoolean() ? "ZLIB" : "NONE",
                "avroRecordType", "GENERIC_RECORD", "protobufMessageType", "DYNAMIC_MESSAGE");
        String topic = question.get("Topic").asText();
        try (var serializer = new GlueSchemaRegistryKafkaSerializer(DUMMY, settings); var deserializer = new GlueSchemaRegistryKafkaDeserializer(DUMMY, settings)) {
            byte[] written = serializer.serialize(topic, value(question));
            return new Exchange(written, show(deserializer.deserialize(topic, written)), show(deserializer.deserialize(topic, question.get("Wadis").binaryValue())));
        }
    }

    private static Object value(JsonNode question) throws Exception {
        String schema = question.get("Schema").asText();
        String text = question.get("Value").asText();
        switch (question.get("Format").asText()) {
            case "AVRO":
                Schema parsed = new Schema.Parser().parse(schema);
                return new GenericDatumReader<>(parsed).read(null, DecoderFactory.get().jsonDecoder(parsed, text));
            case "JSON":
                return JsonDataWithSchema.builder(schema, text).build();
            default:
                FileDescriptor file = FileDescriptor.buildFrom(FileDescriptorProto.parseFrom(Base64.getDecoder().decode(schema)), new FileDescriptor[] {TimestampProto.getDescriptor()});
                String[] path = question.get("Message").asText().split("\\.");
                Descriptor type = file.findMessageTypeByName(path[0]);
                DynamicMessage.Builder message = DynamicMessage.newBuilder(path.length > 1 ? type.findNestedTypeByName(path[1]) : type);
                TextFormat.merge(text, message);
                return message.build();
        }
    }

    private static String show(Object value) {
        if (value instanceof JsonDataWithSchema json) {
            return json.getPayload();
        }
        if (value instanceof DynamicMessage message) {
            return message.getDescriptorForType().getFullName() + " " + TextFormat.shortDebugString(message);
        }
        return value.toString();
    }
}
