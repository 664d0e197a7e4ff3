"""Makes a tool of a typed function."""

import asyncio
import contextvars
import inspect
import re
import threading
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import Any, Generic, ParamSpec, TypeVar, get_type_hints, overload

import msgspec
from msgspec.structs import asdict, replace

from pawl.core.calls import Effect
from pawl.core.permissions import Need
from pawl.ports import Context, Intent, Output
from pawl.tools.base import TypedTool

P = ParamSpec("P")
R = TypeVar("R")
NAME = "[a-zA-Z0-9_-]{1,64}"


class FunctionTool(TypedTool[Any], Generic[P, R]):
    """It can still be called as the function that it was."""

    def __init__(self, function: Callable[P, R], name: str | None, read_only: bool, timeout: float | None) -> None:
        self._function, self._read_only, self._timeout = function, read_only, timeout
        self.name = name or function.__name__
        if not re.fullmatch(NAME, self.name):
            remedy = "Give one of up to 64 ASCII letters, digits, `_` and `-`, with `tool(name=...)`."
            raise TypeError(f"Providers refuse the tool name `{self.name}`. {remedy}")
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise TypeError(f"The tool `{self.name}` must return its result, not yield it. See `Context.progress`.")
        hints = get_type_hints(function, include_extras=True)
        self._wants_context = [name for name, hint in hints.items() if hint is Context and name != "return"]
        fields = []
        for each in inspect.signature(function).parameters.values():
            if each.kind not in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY):
                raise TypeError(f"A model gives arguments by name, so the tool `{self.name}` cannot take `{each}`.")
            if each.name not in self._wants_context:
                default = msgspec.NODEFAULT if each.default is each.empty else each.default
                fields.append((each.name, hints.get(each.name, Any), default))
        self.arguments = msgspec.defstruct("Arguments", fields, kw_only=True, forbid_unknown_fields=True)
        try:
            self.spec  # noqa: B018 - Made now, so that a wrong type is reported where the tool is defined.
        except TypeError as error:
            remedy = "Use JSON's types, enums, dataclasses, TypedDicts or msgspec structs."
            raise TypeError(f"A parameter of the tool `{self.name}` has no schema ({error}). {remedy}") from None

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        return self._function(*args, **kwargs)

    @property
    def description(self) -> str:
        return inspect.getdoc(self._function) or self.name

    def intent(self, args: Any) -> Intent:
        shown = msgspec.json.encode(args).decode()
        needs = (Need(self.name),) if self._read_only else (Need(self.name), Need("effect"))
        effect: Effect = "read" if self._read_only else "write"
        return Intent(effect, shown[:200], needs, timeout=self._timeout, preview=lambda: shown)

    async def run(self, args: Any, context: Context) -> Output:
        try:
            if inspect.iscoroutinefunction(self._function):
                result = self._call(args, context)
            else:
                result = await in_thread(partial(self._call, args, _for_a_thread(context)))
            if inspect.isawaitable(result):  # Also from a plain function: a decorator may have wrapped an async one.
                result = await result
        except SystemExit as leaving:  # As when the function wraps a command's `main`.
            return Output(f"The tool exited with {leaving.code!r}.", failed=bool(leaving.code))
        if isinstance(result, Output):
            return result
        if result is None:
            return Output("Done.")
        return Output(result if isinstance(result, str) else msgspec.json.encode(result, enc_hook=str).decode())

    def _call(self, args: Any, context: Context) -> Any:
        function: Callable[..., Any] = self._function
        return function(**asdict(args), **dict.fromkeys(self._wants_context, context))


def _for_a_thread(context: Context) -> Context:
    """Listeners and the journal belong to the event loop."""
    soon = asyncio.get_running_loop().call_soon_threadsafe
    return replace(
        context, progress=lambda text: soon(context.progress, text), record=lambda entry: soon(context.record, entry)
    )


async def in_thread(work: Callable[[], Any]) -> Any:
    """Not `asyncio.to_thread`: a function that hangs there keeps the program from ever ending."""
    outcome: Future[Any] = Future()

    def carry_out() -> None:
        if outcome.set_running_or_notify_cancel():
            try:
                outcome.set_result(work())
            except BaseException as error:
                outcome.set_exception(error)

    threading.Thread(target=contextvars.copy_context().run, args=(carry_out,), daemon=True).start()
    return await asyncio.wrap_future(outcome)


@overload
def tool(function: Callable[P, R], /) -> FunctionTool[P, R]: ...
@overload
def tool(
    *, name: str | None = None, read_only: bool = False, timeout: float | None = 600.0
) -> Callable[[Callable[P, R]], FunctionTool[P, R]]: ...
def tool(
    function: Callable[P, R] | None = None,
    /,
    *,
    name: str | None = None,
    read_only: bool = False,
    timeout: float | None = 600.0,
) -> Any:
    """The docstring is the description, and the type hints are the schema.

    A tool is a write, and so starts at most once for each call, unless it is `read_only`: then it runs beside other
    reads, may start while the reply still streams, and may run again when a request is retried.
    """

    def decorate(function: Callable[P, R]) -> FunctionTool[P, R]:
        return FunctionTool(function, name, read_only, timeout)

    return decorate(function) if function else decorate
