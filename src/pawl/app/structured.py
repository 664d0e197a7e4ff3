"""An answer that is JSON, and fits a schema."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from pawl.app.config.files import parse_json, read_text
from pawl.app.features.base import Feature
from pawl.core.errors import PawlError
from pawl.core.messages import Note
from pawl.core.transcript import Transcript
from pawl.core.verdict import Stop

if TYPE_CHECKING:
    from jsonschema.protocols import Validator

    from pawl.app.session import AgentSession

RETRIES = 3
SHOWN_ERRORS = 5
DEMAND = "A program will read your final answer. Make it one JSON value and nothing else, valid under this JSON Schema:"


def read_schema(path: Path) -> dict[str, Any]:
    if not os.path.isfile(path):
        raise PawlError(f"There is no schema file {path}. Name a file that holds a JSON Schema.")
    if not (text := read_text(path)).strip():
        raise PawlError(f"{path} is empty. Write a JSON Schema in it, or {{}} to accept any JSON.")
    return parse_json(text, str(path))


@contextmanager
def json_answers(session: "AgentSession", schema: Mapping[str, Any], retries: int = RETRIES) -> Iterator[None]:
    """A run inside the block is "done" only with a valid answer, and its `text` is then the bare JSON.

    The model is told what is wrong up to `retries` times. After that the run stops with the reason "error".
    """
    session.features.append(feature := _JsonAnswer(session, dict(schema), retries))
    try:
        yield
    finally:
        session.features.remove(feature)


class _JsonAnswer(Feature):
    def __init__(self, session: "AgentSession", schema: dict[str, Any], retries: int) -> None:
        super().__init__(session)
        self._validator, self._retries = _validator(schema), retries
        self._demand = session.processor.recorder.mask(f"{DEMAND}\n{_encoded(schema)}")
        self._run, self._failures = session.loop, 0

    async def before_step(self, transcript: Transcript) -> str | None:
        """Said once for each run, and again if a compaction has dropped it."""
        notes = (message.text for message in reversed(transcript.history) if isinstance(message, Note))
        return self._demand if self._is_new_run() or self._demand not in notes else None

    async def before_stop(self, transcript: Transcript) -> str | Stop | None:
        verdict = self.session.processor.verdict()
        if not isinstance(verdict, Stop):
            return None  # A prompt has just been queued.
        try:
            value = _decoded(verdict.text)
            errors = islice(self._validator.iter_errors(value), SHOWN_ERRORS)
            problems = [f"At {error.json_path}: {_shortened(error.message)}." for error in errors]
        except (msgspec.DecodeError, RecursionError) as error:
            problems = [f"It is not JSON ({error})."]
        if not problems:
            return Stop("done", _encoded(value))
        self._failures += 1
        if self._failures > self._retries:
            return Stop("error", f"The answer did not fit the schema in {self._failures} tries. {' '.join(problems)}")
        return "\n".join(["Your answer was not accepted.", *problems, "Send the whole corrected JSON, and only that."])

    def _is_new_run(self) -> bool:
        if is_new := self._run is not self.session.loop:
            self._run, self._failures = self.session.loop, 0
        return is_new


def _validator(schema: dict[str, Any]) -> "Validator":
    """A mistake in the schema is found now, and not when the work is done."""
    from jsonschema import Draft202012Validator, SchemaError
    from jsonschema.validators import validator_for
    from referencing import Registry, Resource
    from referencing.exceptions import Unresolvable
    from referencing.jsonschema import DRAFT202012

    kind = (
        validator_for(schema, Draft202012Validator) if isinstance(schema.get("$schema"), str) else Draft202012Validator
    )
    registry: Registry[Any] = Registry()  # An empty one, so that no `$ref` is fetched.
    try:
        kind.check_schema(schema)
        root = Resource.from_contents(schema, DRAFT202012)
        parts = [(root, registry.resolver_with_root(root))]
        for part, resolver in parts:
            if isinstance(part.contents, dict) and "$ref" in part.contents:
                resolver.lookup(part.contents["$ref"])
            parts += [(inner, resolver.in_subresource(inner)) for inner in part.subresources()]
    except SchemaError as error:
        raise PawlError(f"The schema is no valid JSON Schema. At {error.json_path}: {error.message}.") from None
    except Unresolvable as error:
        raise PawlError(f"The schema refers to {error.ref}, which is not in it. Copy that under `$defs`.") from None
    return kind(schema, registry=registry, format_checker=kind.FORMAT_CHECKER)


def _decoded(answer: str) -> Any:
    """Models put JSON in a code fence, and words around that, whatever they are told."""
    pieces = re.split(r"(?m)^[ \t]*```[^`\n]*$", answer)
    return msgspec.json.decode(pieces[1] if len(pieces) == 3 else answer)


def _encoded(value: object) -> str:
    """On one line, with whatever could steer a terminal escaped."""
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    return text if text.isprintable() else json.dumps(value, separators=(",", ":"))


def _shortened(message: str) -> str:
    """It begins with the whole of the wrong value, and ends with what is wrong."""
    return message if len(message) <= 400 else f"{message[:150]} … {message[-250:]}"
