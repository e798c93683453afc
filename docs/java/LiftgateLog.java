import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.nio.file.*;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.time.Instant;
import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.atomic.AtomicLong;

/** Assigns users as Liftgate does, and writes its logs as JSON Lines. Needs only the JDK. */
public final class LiftgateLog implements AutoCloseable {
    public final AtomicLong dropped = new AtomicLong();
    private final Path logs;
    private final BlockingQueue<Map.Entry<String, String>> buffer = new ArrayBlockingQueue<>(100_000);
    private final ScheduledExecutorService timer = Executors.newSingleThreadScheduledExecutor();

    public LiftgateLog(Path project) {
        logs = project.resolve("logs");
        timer.scheduleWithFixedDelay(this::flush, 1, 1, TimeUnit.MINUTES);
    }

    /** The position of a user's arm. The control's weight comes first. */
    public static int arm(String salt, String userId, double... weights) {
        byte[] key = (salt + ":" + userId).getBytes(StandardCharsets.UTF_8);
        long bucket;
        try {
            byte[] digest = MessageDigest.getInstance("SHA-256").digest(key);
            bucket = Long.remainderUnsigned(ByteBuffer.wrap(digest).getLong(), 10_000);
        } catch (NoSuchAlgorithmException impossible) {
            throw new AssertionError(impossible);
        }
        double total = 0;
        for (double weight : weights) total += weight;
        long taken = 0;
        for (int arm = 1; arm < weights.length; arm++) {
            taken += Math.round(10_000 * (weights[arm] / total));
            if (bucket < taken) return arm;
        }
        return 0;
    }

    /** Never blocks. The columns are names and values in turn. */
    public void add(String log, Object... columns) {
        var line = new StringBuilder("{\"ts\":\"" + Instant.now() + "\"");
        for (int at = 0; at < columns.length; at += 2) {
            if (columns[at + 1] != null) line.append("," + quoted(columns[at]) + ":" + quoted(columns[at + 1]));
        }
        if (!buffer.offer(Map.entry(log, line + "}"))) dropped.incrementAndGet();
    }

    public synchronized void flush() {
        var rows = new ArrayList<Map.Entry<String, String>>();
        buffer.drainTo(rows);
        var lines = new HashMap<String, List<String>>();
        for (var row : rows) lines.computeIfAbsent(row.getKey(), log -> new ArrayList<>()).add(row.getValue());
        lines.forEach((log, own) -> {
            try {
                // Liftgate skips a name that starts with _, so it never reads half a file.
                Path folder = Files.createDirectories(logs.resolve(log));
                String name = UUID.randomUUID() + ".jsonl";
                Path draft = Files.write(folder.resolve("_" + name), own);
                Files.move(draft, folder.resolve(name), StandardCopyOption.ATOMIC_MOVE);
            } catch (IOException error) {
                dropped.addAndGet(own.size());
            }
        });
    }

    @Override
    public void close() {
        timer.shutdown();
        flush();
    }

    private static String quoted(Object value) {
        var text = new StringBuilder("\"");
        for (char c : value.toString().toCharArray()) {
            text.append(c < ' ' || c > '~' || c == '"' || c == '\\' ? String.format("\\u%04x", (int) c) : c);
        }
        return text + "\"";
    }
}
