"""What is known of particular models. A window that is set too high here is corrected by the first refusal."""

import re

from msgspec.structs import replace

from pawl.core.parts import Value
from pawl.models.endpoint import Endpoint

EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")
MILLION = 1_000_000
# Other servers of Chat Completions refuse a PDF. A gateway, whose dialect is not known, is given the chance.
PDF_DIALECTS = ("", "openai", "openrouter", "google", "mistral")


class Traits(Value, frozen=True):
    context: int | None = None  # The longest request, in tokens.
    output: int | None = None  # Only where a limit must be sent.
    efforts: str = ""  # The only ones that it accepts, from least to most. Empty: any is sent as it is.
    images: bool = True
    sampling: bool = True  # It accepts `temperature` and `top_p`.
    budgeted: bool = False  # Its thinking is set by a number of tokens, and not by an effort.


# By family, then by a pattern for the rest of the name. The first match decides.
TRAITS = {
    "claude": {
        r"-[a-z]+-4[-.]6": Traits(MILLION, 32_000, "none low medium high max", sampling=False),
        r"-[a-z]+-4[-.][7-9]": Traits(MILLION, 32_000, "none low medium high xhigh max", sampling=False),
        r"-[a-z]+-[5-9]": Traits(MILLION, 32_000, "low medium high xhigh max", sampling=False),
        r"-(3|[a-z]+-4)": Traits(200_000, 32_000, sampling=False, budgeted=True),
        "": Traits(200_000, 32_000, sampling=False),
    },
    "gpt-": {
        r"5\.[45]-pro": Traits(922_000, efforts="medium high xhigh", sampling=False),
        r"5\.[45](?!-mini|-nano)": Traits(922_000, efforts="none low medium high xhigh", sampling=False),
        r"5\.[2-5](?!.*(chat|pro))": Traits(272_000, efforts="none low medium high xhigh", sampling=False),
        r"5\.[6-9]|6": Traits(922_000, efforts="none low medium high xhigh max", sampling=False),
        r"5(?!.*chat)": Traits(272_000, sampling=False),
        r"4\.1": Traits(MILLION),
        "oss": Traits(efforts="low medium high", images=False),
    },
    "gemini": {"-[3-9]": Traits(MILLION, efforts="low medium high"), "": Traits(MILLION)},
    "deepseek": {
        "-v4-pro": Traits(MILLION, 32_000, "none low high max", images=False),
        "-(v4|flash)": Traits(MILLION, 32_000, "none low high max"),
    },
    "kimi": {
        "-k3": Traits(MILLION, efforts="low high max", sampling=False),
        r"-k2\.7": Traits(256_000, efforts="high", sampling=False),
        r"-k2(\.|-thinking|-turbo)": Traits(256_000, sampling=False),
    },
    "glm": {
        r"-5[-.](3-flash|[4-9]\b)": Traits(MILLION, efforts="low high max"),
        r"-5[-.]3": Traits(MILLION, efforts="low high max", images=False),
        r"-5[-.]2": Traits(MILLION, images=False),
        r"-(4\.[67]|5)(?!v)": Traits(200_000, images=False),
    },
    "mistral": {
        "-large-(4|latest)": Traits(MILLION),
        "-large": Traits(256_000),
        "-(medium|small-(latest|26))": Traits(256_000, efforts="none high"),
    },
    "devstral": {"": Traits(256_000)},
    "grok": {
        r"-4\.[56]": Traits(500_000, efforts="low medium high"),
        r"-4\.[7-9]": Traits(500_000, efforts="low medium high xhigh"),
        r"-4\.3": Traits(MILLION, efforts="none low medium high"),
        "-[^23]": Traits(256_000),
    },
}


def traits_of(id: str) -> Traits:
    for family, versions in TRAITS.items():
        _, found, version = id.lower().rpartition(family)
        for pattern, traits in versions.items():
            if found and re.match(pattern, version):
                return traits
    return Traits()


def fitted(endpoint: Endpoint) -> Endpoint:
    """The endpoint with an effort that its model accepts, and with what the user left open filled in."""
    traits = traits_of(endpoint.id)
    output = None if endpoint.local and endpoint.context else traits.output  # It is whatever a local window leaves.
    media: tuple[str, ...] = ("image",) if traits.images else ()
    if endpoint.protocol != "chat" or endpoint.dialect in PDF_DIALECTS:
        media += ("pdf",)
    return replace(
        endpoint,
        output=endpoint.output or output,
        effort=_nearest(endpoint.effort, traits.efforts.split()),
        media=media if endpoint.media is None else endpoint.media,
    )


def _nearest(effort: str, accepted: list[str]) -> str:
    """Of two that are as near, the greater."""
    if effort not in EFFORTS or not accepted:
        return effort
    return min(reversed(accepted), key=lambda other: abs(EFFORTS.index(other) - EFFORTS.index(effort)))
