import java.nio.file.Path;

/** Logs a turn for each of 200 users into the project that its argument names. */
public class Serve {
    public static void main(String[] arguments) {
        try (var log = new LiftgateLog(Path.of(arguments[0]))) {
            for (int number = 0; number < 200; number++) {
                String user = "\u00fc\"ser-" + number, turn = "java-" + number;
                String arm = LiftgateLog.arm("j", user, 1, 1) == 0 ? "control" : "treatment";
                log.add("exposures", "user_id", user, "experiment", "java", "arm", arm, "invocation_id", turn);
                log.add("model_calls", "invocation_id", turn, "input_tokens", 10, "output_tokens", 3999);
            }
        }
    }
}
