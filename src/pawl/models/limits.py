"""The limits of well-known models. A window that is set too high here is corrected by the provider's first refusal."""

import re

# By family: a pattern for the name, the window, and the output limit where one must be sent. The first match decides.
LIMITS: dict[str, tuple[tuple[str, int, int | None], ...]] = {
    "claude": (
        (r"-3[-.]5", 200_000, 8_192),
        (r"-3-(haiku|sonnet|opus)", 200_000, 4_096),
        (r"-[a-z]+-(4[-.][6-9]|[5-9])", 1_000_000, 32_000),
        ("", 200_000, 32_000),
    ),
    "gpt-": ((r"(4\.1|5\.[4-9](?!-mini|-nano)|6)", 1_000_000, None), (r"5(?!.*chat)", 400_000, None)),
    "gemini": (("", 1_000_000, None),),
    "deepseek": ((r"-(v4|flash)", 1_000_000, 32_000), (r"-chat", 128_000, 8_000)),
    "kimi": ((r"-k3", 1_000_000, None), (r"-k2(\.|-thinking|-turbo)", 256_000, None)),
    "glm": ((r"-5\.[2-9]", 1_000_000, None), (r"-(4\.[67](?!v)|5)", 200_000, None)),
    "mistral": ((r"-(large-4|5)", 1_000_000, None), (r"-(large|medium)", 256_000, None)),
    "devstral": (("", 256_000, None),),
    "codestral": (("", 256_000, None),),
    "grok": ((r"-[^23]", 256_000, None),),
}


def known_limits(id: str) -> tuple[int | None, int | None]:
    for family, rows in LIMITS.items():
        _, found, version = id.lower().rpartition(family)
        for pattern, context, output in rows if found else ():
            if re.match(pattern, version):
                return context, output
    return None, None
