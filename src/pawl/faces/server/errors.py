"""Failures, in the forms that opencode's clients read."""

import msgspec
from starlette.responses import Response

from pawl.core.errors import JournalError, PawlError, SessionBusy, SessionNotFound
from pawl.faces.opencode.shapes import Json


class NotFound(PawlError):
    """No message or route has that name."""


class AskNotFound(PawlError):
    """A question was answered already, or its run has ended."""

    def __init__(self, kind: str, id: str) -> None:
        super().__init__(f"Nothing waits for an answer to {id}. It was answered already, or its run has ended.")
        self.fields = {"_tag": f"{kind.title()}NotFoundError", "requestID": id}


def failure(status: int, name: str, message: str) -> Response:
    return Response(msgspec.json.encode(_named(name, message)), status, media_type="application/json")


def explain(error: Exception, session: str) -> tuple[int, Json]:
    message = str(error).encode(errors="replace").decode()
    match error:
        case SessionNotFound() | NotFound():
            return 404, _named("NotFoundError", message)
        case AskNotFound():
            return 404, {**error.fields, "message": message}
        case SessionBusy():
            return 409, {"_tag": "SessionBusyError", "sessionID": session, "message": message}
        case JournalError():
            return 500, _named("UnknownError", message)
        case _:
            return 400, _named("BadRequest", message)


def _named(name: str, message: str) -> Json:
    return {"name": name, "data": {"message": message}}
