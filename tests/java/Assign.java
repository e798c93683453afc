import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.security.MessageDigest;

/** Reads lines of salt, user id and weights, tab-separated, and prints each one's arm by position. */
public class Assign {
    static int arm(String salt, String userId, double[] weights) throws Exception {
        byte[] key = (salt + ":" + userId).getBytes(StandardCharsets.UTF_8);
        byte[] digest = MessageDigest.getInstance("SHA-256").digest(key);
        long bucket = Long.remainderUnsigned(ByteBuffer.wrap(digest).getLong(), 10_000);
        double total = 0;
        for (double weight : weights) total += weight;
        long taken = 0;
        for (int arm = 1; arm < weights.length; arm++) {
            taken += Math.round(10_000 * (weights[arm] / total));
            if (bucket < taken) return arm;
        }
        return 0;
    }

    public static void main(String[] arguments) throws Exception {
        var lines = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line; (line = lines.readLine()) != null; ) {
            String[] fields = line.split("\t");
            double[] weights = new double[fields.length - 2];
            for (int i = 0; i < weights.length; i++) weights[i] = Double.parseDouble(fields[i + 2]);
            System.out.println(arm(fields[0], fields[1], weights));
        }
    }
}
