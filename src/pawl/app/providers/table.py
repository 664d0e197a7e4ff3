"""The providers that work with no config. Their ids are opencode's, and their order is that of preference."""

from pawl.core.parts import Value


class Known(Value, frozen=True):
    base: str = ""
    keys: tuple[str, ...] = ()  # The variables that can hold its key.
    models: tuple[str, ...] = ()  # The first is the default.
    families: tuple[str, ...] = ()  # How the names of its own models begin.
    protocol: str = "chat"
    base_variable: str = ""
    local: bool = False
    other_bases: tuple[str, ...] = ()
    reasoning_field: str = ""  # A field that it wants on every assistant message.


BEARER_VARIABLE = "ANTHROPIC_AUTH_TOKEN"

PROVIDERS = {
    "anthropic": Known(
        "https://api.anthropic.com",
        ("ANTHROPIC_API_KEY", BEARER_VARIABLE),
        ("claude-sonnet-5-5", "claude-opus-5-5", "claude-haiku-5-5"),
        ("claude",),
        protocol="anthropic",
        base_variable="ANTHROPIC_BASE_URL",
    ),
    "openai": Known(
        "https://api.openai.com/v1",
        ("OPENAI_API_KEY",),
        ("gpt-5.5", "gpt-5.4", "gpt-5.4-mini"),
        ("gpt", "o1", "o3", "o4", "codex"),
        protocol="responses",
        base_variable="OPENAI_BASE_URL",
    ),
    "openrouter": Known("https://openrouter.ai/api/v1", ("OPENROUTER_API_KEY",), ("anthropic/claude-sonnet-5.5",)),
    "google": Known(
        "https://generativelanguage.googleapis.com/v1beta/openai",
        ("GEMINI_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY", "GOOGLE_API_KEY"),
        ("gemini-3.5-flash",),
        ("gemini",),
    ),
    "deepseek": Known(
        "https://api.deepseek.com",
        ("DEEPSEEK_API_KEY",),
        ("deepseek-v4-pro", "deepseek-flash"),
        ("deepseek",),
        reasoning_field="reasoning_content",
    ),
    "moonshotai": Known(
        "https://api.moonshot.ai/v1",
        ("MOONSHOT_API_KEY", "KIMI_API_KEY"),
        ("kimi-k3", "kimi-k2.7-code"),
        ("kimi", "moonshot"),
        reasoning_field="reasoning_content",
    ),
    "zai": Known(
        "https://api.z.ai/api/paas/v4",
        ("ZAI_API_KEY", "ZHIPU_API_KEY", "ZHIPUAI_API_KEY", "GLM_API_KEY"),
        ("glm-5.3",),
        ("glm",),
    ),
    "mistral": Known(
        "https://api.mistral.ai/v1",
        ("MISTRAL_API_KEY",),
        ("mistral-medium-latest",),
        ("mistral", "devstral", "codestral", "magistral", "ministral"),
    ),
    "xai": Known("https://api.x.ai/v1", ("XAI_API_KEY",), ("grok-4.6",), ("grok",)),
    "groq": Known("https://api.groq.com/openai/v1", ("GROQ_API_KEY",), ("openai/gpt-oss-120b",)),
    "azure": Known(
        keys=("AZURE_API_KEY", "AZURE_OPENAI_API_KEY"), protocol="responses", base_variable="AZURE_OPENAI_ENDPOINT"
    ),
    "amazon-bedrock": Known(keys=("AWS_BEARER_TOKEN_BEDROCK",)),
    "ollama": Known("http://127.0.0.1:11434", ("OLLAMA_API_KEY",), base_variable="OLLAMA_HOST", local=True),
    "llamacpp": Known(
        "http://127.0.0.1:9931",
        ("LLAMA_API_KEY",),
        base_variable="LLAMACPP_BASE_URL",
        local=True,
        other_bases=("http://127.0.0.1:8080",),
    ),
    "lmstudio": Known(
        "http://127.0.0.1:1234", ("LMSTUDIO_API_KEY", "LM_API_TOKEN"), base_variable="LMSTUDIO_BASE_URL", local=True
    ),
    "vllm": Known("http://127.0.0.1:8000", ("VLLM_API_KEY",), base_variable="VLLM_BASE_URL", local=True),
}

ALIASES = {
    "gemini": "google",
    "kimi": "moonshotai",
    "moonshot": "moonshotai",
    "glm": "zai",
    "bedrock": "amazon-bedrock",
    "llama.cpp": "llamacpp",
}

# opencode names a protocol by a JavaScript package. Each stands for the provider here that speaks the same way.
PACKAGES = {
    "@ai-sdk/openai-compatible": "",
    "@openrouter/ai-sdk-provider": "openrouter",
    "ollama-ai-provider-v2": "ollama",
    **{f"@ai-sdk/{id}": "" for id in ("cerebras", "deepinfra", "fireworks", "togetherai")},
    **{f"@ai-sdk/{id}": id for id, known in PROVIDERS.items() if not known.local},
}


def known(id: str) -> Known:
    """Nothing is known of a provider that the user has made up."""
    return PROVIDERS.get(id, Known())
