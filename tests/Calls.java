// Calls lrbn as a JDBC program would, and prints one result a line. See test_drivers.py.

import java.sql.*;
import org.postgresql.util.PGobject;

public class Calls {
    /** Often enough for the driver to prepare the statement on the server. */
    static final int TIMES = 7;

    static void call(Connection db, String sql, Object... values) throws SQLException {
        try (PreparedStatement statement = db.prepareStatement(sql)) {
            String last = null;
            for (int time = 0; time < TIMES; time++) {
                for (int i = 0; i < values.length; i++) statement.setObject(i + 1, values[i]);
                try (ResultSet rows = statement.executeQuery()) {
                    rows.next();
                    last = rows.getString(1);
                }
            }
            System.out.println(last);
        }
    }

    static PGobject typed(String type, String value) throws SQLException {
        PGobject object = new PGobject();
        object.setType(type);
        object.setValue(value);
        return object;
    }

    public static void main(String[] arguments) throws SQLException {
        try (Connection db = DriverManager.getConnection(arguments[0])) {
            Array both = db.createArrayOf("text", new String[] {"t", "u"});
            call(db, "SELECT lrbn_learn(?)", "t");
            call(db, "SELECT lrbn_learn(?, ?)", "t", "u");
            call(db, "SELECT lrbn_learn(?, ?, ?)", "t", "u", "v");
            call(db, "SELECT lrbn_learn(?, ?)", both, "listed");
            call(db, "SELECT lrbn_learn(?, model => ?)", new String[] {"t", "u"}, "strings");
            call(db, "SELECT lrbn_learn(?, model => ?, seed => ?, bins => ?::jsonb)", "t", "m", 1, "{}");

            String event = "{\"b\": \"p\"}", given = "{\"a\": \"x\"}";
            for (Object each : new Object[] {event, typed("json", event), typed("jsonb", event)}) {
                call(db, "SELECT lrbn_prob(?, ?, ?)", "m", each, given);
                call(db, "SELECT probability FROM lrbn_estimate(?, ?, ?, ?)", "m", each, given, 0.9);
                call(db, "SELECT lrbn_prob(?, ?, t) FROM t WHERE a = 'x'", "m", each);
            }
            call(db, "SELECT probability FROM lrbn_crosstab(?, ?, ?)", "m", "b", new String[] {"a"});
        }
    }
}
