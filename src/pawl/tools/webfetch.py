"""The `webfetch` tool. Most sessions never call it, so the work is in `pawl.tools.web`."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Annotated, Any, Literal

from msgspec import Meta, Struct

from pawl.core.permissions import Need, Ruling
from pawl.ports import Context, Intent, Output
from pawl.tools.base import TypedTool

if TYPE_CHECKING:
    from pawl.tools.web.visit import Visit

DEFAULT_SECONDS, MAX_SECONDS = 30, 120

Format = Literal["markdown", "text", "html"]
Judge = Callable[[Sequence[Need]], Ruling]


class Args(Struct, frozen=True):
    url: str
    format: Format | None = None
    timeout: Annotated[float | None, Meta(description=f"In seconds, at most {MAX_SECONDS}")] = None


class WebFetch(TypedTool[Any]):
    """Fetch a URL. A page comes as Markdown, and an image or PDF is attached. Long output is cut and saved to a
    file."""

    name = "webfetch"
    arguments = Args

    def __init__(self, judge: Judge) -> None:
        """`judge` rules on what shows only on the way: where a redirect or a name leads."""
        self._judge = judge
        self._private: set[str] = set()

    def parse(self, arguments: dict[str, Any]) -> "Visit":
        from pawl.tools.web.visit import Visit

        args: Args = super().parse(arguments)
        seconds = min(args.timeout, MAX_SECONDS) if args.timeout and args.timeout > 0 else DEFAULT_SECONDS
        return Visit(args.url, args.format or "markdown", seconds, self._judge, self._private)

    def intent(self, args: "Visit") -> Intent:
        return args.intent()

    async def run(self, args: "Visit", context: Context) -> Output:
        return await args.run()
