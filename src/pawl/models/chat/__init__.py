"""OpenAI Chat Completions, and the many servers that nearly speak it."""

from pawl.models.chat.decoder import Decoder
from pawl.models.chat.encoder import Encoder

__all__ = ["Decoder", "Encoder"]
