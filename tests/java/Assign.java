import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;

/** Reads lines of salt, user id and weights, tab-separated, and prints each one's arm by position. */
public class Assign {
    public static void main(String[] arguments) throws Exception {
        var lines = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line; (line = lines.readLine()) != null; ) {
            String[] fields = line.split("\t");
            double[] weights = new double[fields.length - 2];
            for (int i = 0; i < weights.length; i++) weights[i] = Double.parseDouble(fields[i + 2]);
            System.out.println(LiftgateLog.arm(fields[0], fields[1], weights));
        }
    }
}
