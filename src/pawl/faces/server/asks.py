"""Permissions and questions that wait for a person, at whichever client."""

import asyncio
import time
from collections.abc import Iterator
from typing import Any, Literal, TypeVar

from msgspec import Struct

from pawl.core.enquiry import Enquiry, Query
from pawl.core.permissions import Answer, Question
from pawl.faces.opencode.shapes import Json
from pawl.faces.server.bus import Bus, News
from pawl.faces.server.errors import AskNotFound
from pawl.faces.server.live import Live
from pawl.links.wrapping import EDITORS

T = TypeVar("T")
Kind = Literal["permission", "question"]


class _Ask(Struct):
    kind: Kind
    directory: str
    request: Json
    answer: asyncio.Future[Any]


class Asks:
    def __init__(self, bus: Bus, live: dict[str, Live]) -> None:
        self._bus, self._live = bus, live
        self._waiting: dict[str, _Ask] = {}

    async def approve(self, question: Question) -> Answer:
        live, ruling = self._live[question.session], question.ruling
        # A client's dialog has no place for a reason, and pawl's own cautions need one. A command's output is shown
        # just above the dialog, for as long as that is open. For any other call a toast has to do.
        cautious = ruling.built_in or ruling.unconfined
        step = live.projection.answer if cautious and question.tool == "bash" else None
        if step:
            step.run(question.key, time.time(), output=ruling.reason)
        elif cautious:
            live.herald.toast(ruling.reason, "warning")
        answer = await self._put("permission", live, question.key, _permission(question), Answer("reject"))
        if step:
            step.run(question.key, time.time(), output="")
        return answer

    async def enquire(self, enquiry: Enquiry) -> list[list[str]] | None:
        fields = {"questions": [_question(query) for query in enquiry.queries]}
        dismissed: list[list[str]] | None = None
        return await self._put("question", self._live[enquiry.session], enquiry.key, fields, dismissed)

    def answer(self, kind: Kind, id: str, answer: Answer | list[list[str]] | None) -> bool:
        if (ask := self._waiting.get(id)) is None or ask.kind != kind or ask.answer.done():
            raise AskNotFound(kind, id)
        ask.answer.set_result(answer)
        return True

    def waiting(self, kind: Kind, directory: str) -> list[Json]:
        return [ask.request for ask in self._waiting.values() if (ask.kind, ask.directory) == (kind, directory)]

    def news(self) -> Iterator[News]:
        return ((ask.directory, f"{ask.kind}.asked", ask.request) for ask in self._waiting.values())

    async def _put(self, kind: Kind, live: Live, key: str, fields: Json, answer: T) -> T:
        """`answer` is what clients are told if the run ends first, so that they close their dialogs."""
        id = self._bus.new_id(kind[:3])
        request = {"id": id, "sessionID": live.session.id, **fields}
        if live.projection.answer and (call := live.projection.answer.call(key)):
            request["tool"] = {"messageID": call["messageID"], "callID": call["callID"]}
        self._waiting[id] = ask = _Ask(kind, live.folder.directory, request, asyncio.get_running_loop().create_future())
        live.herald.publish(f"{kind}.asked", **request)
        try:
            answer = await ask.answer
        finally:
            del self._waiting[id]
            if isinstance(answer, Answer):
                live.herald.publish("permission.replied", requestID=id, reply=answer.reply)
            elif answer is None:
                live.herald.publish("question.rejected", requestID=id)
            else:
                live.herald.publish("question.replied", requestID=id, answers=answer)
        return answer


def _permission(question: Question) -> Json:
    """Clients show a command or a diff by the permission's name, and nobody should approve either unseen."""
    ruling = question.ruling
    name, metadata = ruling.permission, {"reason": ruling.reason}
    if name != "doom_loop" and question.tool == "bash":
        name, metadata["command"] = "bash", question.detail
    elif name != "doom_loop" and question.tool in EDITORS:
        name, metadata["filepath"], metadata["diff"] = "edit", question.title, question.detail
    return {"permission": name, "patterns": ruling.subjects, "always": ruling.always, "metadata": metadata}


def _question(query: Query) -> Json:
    options = [{"label": choice.label, "description": choice.description} for choice in query.options]
    return {"question": query.question, "header": query.header, "multiple": query.multiple, "options": options}
