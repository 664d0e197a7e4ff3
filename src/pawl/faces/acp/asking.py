"""Puts permissions and the model's questions to the person in the editor."""

from pathlib import Path
from typing import Any

import acp
from acp import schema as s

from pawl.core.enquiry import Enquiry, Query
from pawl.core.permissions import Answer, Question
from pawl.faces.acp import calls
from pawl.faces.text import one_line, printable

NO_ANSWER = (acp.RequestError, ConnectionError, ValueError)  # The editor refused, has left, or sent nonsense.


async def approve(client: acp.Client, session: str, call: str, question: Question, root: Path) -> Answer | None:
    """None if the turn was cancelled meanwhile. Anything but a clear yes is a no."""
    ruling = question.ruling
    options = [s.PermissionOption(option_id="once", name="Allow once", kind="allow_once")]
    if ruling.always:
        name = one_line(f"Always allow {ruling.permission} {', '.join(ruling.always)}")
        options.append(s.PermissionOption(option_id="always", name=name, kind="allow_always"))
    options.append(s.PermissionOption(option_id="reject", name="Reject", kind="reject_once"))
    edits = calls.edits_in(question.detail, root) if calls.KINDS.get(question.tool) == "edit" else []
    words = printable(ruling.reason if edits else f"{question.detail}\n\n{ruling.reason}")
    about = calls.heading(question.tool, question.title)
    update = s.ToolCallUpdate(tool_call_id=call, status="pending", content=[*edits, calls.verbatim(words)], **about)
    try:
        outcome = (await client.request_permission(session, update, options)).outcome
    except NO_ANSWER:
        return Answer("reject")
    if isinstance(outcome, s.DeniedOutcome):
        return None
    if outcome.option_id == "always" and ruling.always:
        return Answer("always")
    return Answer("once" if outcome.option_id == "once" else "reject")


async def ask(client: acp.Client, session: str, call: str, enquiry: Enquiry) -> list[list[str]] | None:
    """One form, in which each query has its choices and a field for other words."""
    fields: dict[str, Any] = {}
    for number, query in enumerate(enquiry.queries):
        if query.options:
            fields[f"choice_{number}"] = _choice(query)
        title = "Or, in your own words" if query.options else query.question
        fields[f"words_{number}"] = s.ElicitationStringPropertySchema(title=title)
    form = s.ElicitationFormSessionMode(
        session_id=session, tool_call_id=call, requested_schema=s.ElicitationSchema(type="object", properties=fields)
    )
    try:
        response = await client.create_elicitation("\n".join(query.question for query in enquiry.queries), form)
    except NO_ANSWER:
        return None
    if not isinstance(response, s.AcceptElicitationResponse):
        return None
    filled = response.content or {}
    return [
        [*_words(filled.get(f"choice_{number}")), *_words(filled.get(f"words_{number}"))]
        for number in range(len(enquiry.queries))
    ]


def _choice(query: Query) -> s.ElicitationStringPropertySchema | s.ElicitationMultiSelectPropertySchema:
    choices = [s.EnumOption(const=c.label, title=c.label, description=c.description or None) for c in query.options]
    if query.multiple:
        return s.ElicitationMultiSelectPropertySchema(
            title=query.question, items=s.TitledMultiSelectItems(any_of=choices)
        )
    return s.ElicitationStringPropertySchema(title=query.question, one_of=choices)


def _words(value: object) -> list[str]:
    return [str(each) for each in (value if isinstance(value, list) else [value]) if each]
