package wadi.formats;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.MappingIterator;
import com.fasterxml.jackson.databind.ObjectMapper;

/** Answers each JSON question on standard input with one line of JSON. The argument says what kind they are. */
public final class Main {
    private Main() {}

    public static void main(String[] args) throws Exception {
        ObjectMapper json = new ObjectMapper();
        MappingIterator<JsonNode> questions = json.readerFor(JsonNode.class).readValues(System.in);
        while (questions.hasNext()) {
            JsonNode question = questions.next();
            Object answer = args[0].equals("resolve") ? Resolution.answer(question) : Glue.answer(question);
            System.out.write(json.writeValueAsBytes(answer));
            System.out.println();
        }
    }
}
