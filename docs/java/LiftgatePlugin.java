import com.google.adk.agents.BaseAgent;
import com.google.adk.agents.CallbackContext;
import com.google.adk.models.LlmRequest;
import com.google.adk.models.LlmResponse;
import com.google.adk.plugins.BasePlugin;
import com.google.adk.tools.BaseTool;
import com.google.adk.tools.ToolContext;
import com.google.genai.types.Content;
import io.reactivex.rxjava3.core.Maybe;
import java.util.Map;

/** The callbacks of an ADK Java service. Choose the runner or the agent by `armOf`. */
public final class LiftgatePlugin extends BasePlugin {
    private static final String[] ARMS = {"control", "treatment"};
    private final LiftgateLog log;

    public LiftgatePlugin(LiftgateLog log) {
        super("liftgate");
        this.log = log;
    }

    public static String armOf(String userId) {
        return ARMS[LiftgateLog.arm("triage-v2", userId, 0.5, 0.5)];
    }

    // Before any model call. A sub-agent's row repeats the turn, which counts once.
    @Override
    public Maybe<Content> beforeAgentCallback(BaseAgent agent, CallbackContext context) {
        // An AgentTool runs its agent as this user, in an invocation of its own.
        if (context.userId().equals("tmp-user")) return Maybe.empty();
        log.add("exposures", "user_id", context.userId(), "experiment", "triage", "arm", armOf(context.userId()),
                "session_id", context.sessionId(), "invocation_id", context.invocationId());
        return Maybe.empty();
    }

    @Override
    public Maybe<LlmResponse> afterModelCallback(CallbackContext context, LlmResponse response) {
        var usage = response.usageMetadata();
        log.modelResponse(context.invocationId(), response.partial().orElse(false),
                response.errorCode().isPresent() ? "error" : "ok", response.modelVersion().orElse(null),
                usage.flatMap(u -> u.promptTokenCount()).orElse(null),
                usage.flatMap(u -> u.cachedContentTokenCount()).orElse(0),
                usage.flatMap(u -> u.candidatesTokenCount()).orElse(0),
                usage.flatMap(u -> u.thoughtsTokenCount()).orElse(0));
        return Maybe.empty();
    }

    @Override
    public Maybe<LlmResponse> onModelErrorCallback(CallbackContext context, LlmRequest.Builder request, Throwable error) {
        log.add("model_calls", "invocation_id", context.invocationId(), "status", "error");
        return Maybe.empty();
    }

    @Override
    public Maybe<Map<String, Object>> afterToolCallback(
            BaseTool tool, Map<String, Object> arguments, ToolContext context, Map<String, Object> result) {
        // A FunctionTool that throws comes here too, as {"status": "error"}.
        boolean failed = result != null
                && (result.get("error") != null || "error".equalsIgnoreCase(String.valueOf(result.get("status"))));
        return toolCall(tool, context, failed ? "error" : "ok");
    }

    @Override
    public Maybe<Map<String, Object>> onToolErrorCallback(
            BaseTool tool, Map<String, Object> arguments, ToolContext context, Throwable error) {
        return toolCall(tool, context, "error");
    }

    private Maybe<Map<String, Object>> toolCall(BaseTool tool, ToolContext context, String status) {
        log.add("tool_calls", "invocation_id", context.invocationId(), "tool", tool.name(), "status", status,
                "call_id", context.functionCallId().orElse(null));
        return Maybe.empty();
    }
}
