"""Signs that a model gets less than it is sent, or that its server counts wrongly."""

from pawl.core.messages import Step, attachments_in
from pawl.core.window import size
from pawl.models.endpoint import Endpoint
from pawl.ports import Request

SMALL_WINDOW = 8_000
MOST_BYTES_PER_TOKEN = 12  # Three times what prose takes.
LEAST_CUT = 500  # No server has a window smaller than this, so a smaller count is wrong in some other way.
TEMPLATE = 2_000  # Tokens that a server may add to a request.
SETTINGS = {
    "ollama": "OLLAMA_CONTEXT_LENGTH for the Ollama server",
    "llamacpp": "--ctx-size",
    "vllm": "--max-model-len",
    "lmstudio": "the model's Context Length in LM Studio",
}


def small_window(endpoint: Endpoint) -> str | None:
    if endpoint.local and endpoint.context and endpoint.context < SMALL_WINDOW:
        return f"{endpoint.name} has a window of only {endpoint.context:,} tokens. {_remedy(endpoint)}"
    return None


def unread_attachments(endpoint: Endpoint, request: Request) -> str | None:
    """Looks only at what is new in this request: the last step's results, and what came after."""
    for message in reversed(request.history):
        if not all(map(endpoint.reads, attachments_in([message]))):
            remedy = "If the model does read it, set its `modalities` in the config."
            return f"An image or PDF is left out of the request, since {endpoint.name} cannot read it. {remedy}"
        if isinstance(message, Step):
            break
    return None


def is_undercounted(tokens: int, request: Request, body_size: int) -> bool:
    """Whether the server counted far fewer tokens than the request's plain text must take."""
    most = tokens * MOST_BYTES_PER_TOKEN
    if body_size <= most:
        return False
    text = size(request.system)
    for message in request.history:
        if isinstance(message, Step):
            text += size(message.reply.text) + sum(size(result.output) for result in message.results)
        else:
            text += size(message.text)
    return text > most


def is_overcounted(tokens: int, request: Request, body_size: int) -> bool:
    """No token of text is shorter than a byte. To believe such a count would compact the history at every step."""
    return tokens > body_size + TEMPLATE and not attachments_in(request.history)


def truncation(tokens: int, endpoint: Endpoint) -> str | None:
    if tokens < LEAST_CUT:
        return None
    cause = f"{endpoint.name} read only {tokens:,} tokens of a far longer request, so its server is cutting prompts."
    return f"{cause} {_remedy(endpoint)}"


def _remedy(endpoint: Endpoint) -> str:
    setting = SETTINGS.get(endpoint.dialect, "the server's context length (OLLAMA_CONTEXT_LENGTH, --ctx-size)")
    return f"Raise {setting} to 32768 or more."
