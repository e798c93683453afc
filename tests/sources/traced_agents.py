"""Two agents with mock models, traced by the OpenTelemetry SDK. Prints the input tokens that each used."""

import asyncio
import json
import time
from collections import Counter

from google.adk.agents import LlmAgent
from google.adk.models import BaseLlm, LlmResponse
from google.adk.runners import InMemoryRunner
from google.genai import types
from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk import trace as sdk
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from pydantic_ai import Agent
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.usage import RequestUsage

from liftgate import assign

NINE_O_CLOCK_NS = 1772442000 * 10**9
used, turn = Counter(), {}


def lookup() -> str:
    """Finds the order."""
    return "shipped"


def tokens():
    """The treatment is cheaper with one framework, and dearer with the other."""
    factor = {"adk": 0.5, "pydantic_ai": 2}[turn["experiment"]] if turn["arm"] == "treatment" else 1
    used[turn["experiment"]] += (count := int(factor * (1000 + turn["number"])))
    return count


class AdkModel(BaseLlm):
    async def generate_content_async(self, llm_request, stream=False):
        is_first = llm_request.contents[-1].parts[0].text
        part = types.Part.from_function_call(name="lookup", args={}) if is_first else types.Part(text="Shipped.")
        usage = types.GenerateContentResponseUsageMetadata(prompt_token_count=tokens(), candidates_token_count=10)
        yield LlmResponse(content=types.Content(role="model", parts=[part]), usage_metadata=usage)


async def pydantic_model(messages, _):
    part = ToolCallPart("lookup", {}) if len(messages) == 1 else TextPart("Shipped.")
    return ModelResponse([part], usage=RequestUsage(input_tokens=tokens(), output_tokens=10))


async def main():
    Agent.instrument_all()
    runner = InMemoryRunner(LlmAgent(name="support", model=AdkModel(model="flash"), tools=[lookup]))
    agent = Agent(FunctionModel(pydantic_model, model_name="flash"), tools=[lookup])
    for number in range(600):
        user, experiment = f"user-{number}", ("adk", "pydantic_ai")[number % 2]
        arm = assign(user, salt="s", arms={"control": 1, "treatment": 1})
        turn.update(number=number, experiment=experiment, arm=arm)
        attributes = {"user.id": user, "liftgate.experiment": experiment, "liftgate.arm": arm}
        with trace.get_tracer("service").start_as_current_span("turn", attributes=attributes):
            if experiment == "adk":
                await runner.run_debug("Where is my order?", user_id=user, quiet=True)
            else:
                await agent.run("Where is my order?")


if __name__ == "__main__":
    # A live test reads only days that have ended.
    shift_ns = time.time_ns() - NINE_O_CLOCK_NS
    sdk.time_ns = lambda: time.time_ns() - shift_ns
    provider = sdk.TracerProvider()
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(), max_queue_size=100_000))
    trace.set_tracer_provider(provider)
    asyncio.run(main())
    provider.shutdown()
    print(json.dumps(used))
