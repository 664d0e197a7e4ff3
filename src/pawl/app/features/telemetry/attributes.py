"""An account's facts, under the names of the GenAI semantic conventions. Those that have none begin with `pawl.`."""

from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from pawl.app.account import Act, Line, tokens_in
from pawl.core.entries import Compacted, Failed
from pawl.core.messages import Note, Prompt, Reply
from pawl.core.parts import Call, Reasoning, Text, Usage

Attributes = dict[str, Any]

PROVIDERS = {
    "amazon-bedrock": "aws.bedrock",
    "azure": "azure.ai.openai",
    "google": "gcp.gemini",
    "mistral": "mistral_ai",
    "moonshotai": "moonshot_ai",
    "xai": "x_ai",
}
FINISHES = {"done": "stop", "refused": "content_filter"}


def of_model(name: str) -> Attributes:
    provider, _, model = name.partition("/")
    return {"gen_ai.provider.name": PROVIDERS.get(provider, provider), "gen_ai.request.model": model or name}


def of_usage(usage: Usage) -> Attributes:
    return {
        "gen_ai.usage.input_tokens": tokens_in(usage),
        "gen_ai.usage.output_tokens": usage.output,
        "gen_ai.usage.cache_read.input_tokens": usage.cache_read,
        "gen_ai.usage.cache_write.input_tokens": usage.cache_write,
        "gen_ai.usage.reasoning.output_tokens": usage.reasoning,
    }


def of_request(line: Line) -> Attributes:
    facts = of_model(line.model) | {"gen_ai.request.stream": True} | (of_usage(line.usage) if line.usage else {})
    if line.verdict:
        facts |= {"pawl.verdict": line.verdict.action, "pawl.verdict.reason": line.verdict.reason}
    match entry := line.entry:
        case Reply():
            window = {"pawl.window.used": entry.usage.context, "pawl.window.size": entry.window}
            return facts | window | {"pawl.step": entry.step, "gen_ai.response.finish_reasons": [_finish(entry)]}
        case Failed(failure=failure):
            return facts | {"error.type": failure.kind, "http.response.status_code": failure.status}
        case Compacted():
            return facts | {
                "pawl.compaction.tokens_before": entry.tokens_before,
                "pawl.compaction.tokens": entry.tokens,
            }
        case _:
            return facts


def of_act(act: Act) -> Attributes:
    outcome = act.result.outcome if act.result else "interrupted"
    return {
        "gen_ai.tool.call.id": act.call.id,
        "pawl.outcome": outcome,
        "pawl.waited_for_person": act.asked and act.asked[1] - act.asked[0],
        "error.type": None if outcome == "ok" else outcome,
    }


def content_of_act(act: Act) -> Attributes:
    return {
        "gen_ai.tool.call.arguments": act.call.arguments,
        "gen_ai.tool.call.result": act.result and act.result.output,
    }


def content_of(heard: Iterable[Line], said: Line | None) -> Attributes:
    """`heard` is what was new to the model. The whole history with each request would grow with its square."""
    messages = [message for line in heard for message in _inputs(line)]
    content = {"gen_ai.input.messages": msgspec.json.encode(messages).decode()}
    if said and isinstance(reply := said.entry, Reply):
        message = {"role": "assistant", "parts": list(_parts(reply)), "finish_reason": _finish(reply)}
        content["gen_ai.output.messages"] = msgspec.json.encode([message]).decode()
    return content


def _inputs(line: Line) -> Iterator[Attributes]:
    if isinstance(entry := line.entry, Prompt | Note):
        text = entry.whole if isinstance(entry, Prompt) else entry.text
        yield {"role": "user", "parts": [{"type": "text", "content": text}]}
    for act in line.acts:
        response = act.result and act.result.output
        yield {"role": "tool", "parts": [{"type": "tool_call_response", "id": act.call.id, "response": response}]}


def _parts(reply: Reply) -> Iterator[Attributes]:
    for part in reply.parts:
        if isinstance(part, Text | Reasoning):
            yield {"type": "text" if isinstance(part, Text) else "reasoning", "content": part.text}
        elif isinstance(part, Call):
            yield {"type": "tool_call", "id": part.id, "name": part.name, "arguments": part.arguments}


def _finish(reply: Reply) -> str:
    return "tool_call" if reply.finish == "done" and reply.calls else FINISHES.get(reply.finish, reply.finish)
