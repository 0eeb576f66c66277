package wadi.connect;

import io.debezium.engine.ChangeEvent;
import io.debezium.engine.DebeziumEngine;
import io.debezium.engine.format.Json;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.DriverManager;
import java.util.Properties;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;

/**
 * Prints what Debezium's connector writes for an SQL script, a record a line.
 * The arguments are a port of PostgreSQL on loopback, the script, and the connector's settings as NAME=value.
 */
public final class Capture {
    public static void main(String[] args) {
        try {
            capture(args);
            System.exit(0);
        } catch (Exception e) {
            e.printStackTrace();
            System.exit(1); // The engine's threads would keep the JVM alive.
        }
    }

    private static void capture(String[] args) throws Exception {
        String[] script = Files.readString(Path.of(args[1])).split("-- The connector starts here.");
        var sql = DriverManager.getConnection("jdbc:postgresql://127.0.0.1:" + args[0] + "/shop", "postgres", "").createStatement();
        // Rows of zz mark the end of the snapshot, and of the changes.
        sql.execute(script[0] + "; CREATE TABLE zz (id int PRIMARY KEY); INSERT INTO zz VALUES (1)");

        BlockingQueue<ChangeEvent<String, String>> events = new LinkedBlockingQueue<>();
        new Thread(DebeziumEngine.create(Json.class).using(settings(args)).notifying(events::add).build()).start();
        printUntilMark(events);
        for (String statement : script[1].split(";\n")) {
            sql.execute(statement);
        }
        sql.execute("INSERT INTO zz VALUES (2)");
        printUntilMark(events);
    }

    private static Properties settings(String[] args) {
        var settings = new Properties();
        settings.put("name", "shop");
        settings.put("topic.prefix", "shop");
        settings.put("connector.class", "io.debezium.connector.postgresql.PostgresConnector");
        settings.put("plugin.name", "pgoutput");
        settings.put("database.hostname", "127.0.0.1");
        settings.put("database.port", args[0]);
        settings.put("database.user", "postgres");
        settings.put("database.dbname", "shop");
        settings.put("offset.storage", "org.apache.kafka.connect.storage.MemoryOffsetBackingStore");
        for (int i = 2; i < args.length; i++) {
            String[] setting = args[i].split("=", 2);
            settings.put(setting[0], setting[1]);
        }
        return settings;
    }

    private static void printUntilMark(BlockingQueue<ChangeEvent<String, String>> events) throws InterruptedException {
        while (true) {
            var event = events.poll(1, TimeUnit.MINUTES);
            if (event == null) {
                throw new IllegalStateException("the connector has stopped writing");
            }
            if (event.destination().endsWith(".zz")) {
                return;
            }
            System.out.printf("{\"topic\":\"%s\",\"key\":%s,\"value\":%s}\n", event.destination(), event.key(), event.value());
        }
    }
}
