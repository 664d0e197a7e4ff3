"""Decides whether a call may start: by the rules and, where they ask, by a person."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence

from pawl.core.loops import Footprint
from pawl.core.messages import Outcome
from pawl.core.permissions import Answer, Need, Ruling
from pawl.ports import Approver, Policy

Ask = Callable[[Approver, Ruling], Awaitable[Answer]]
"""Puts a ruling to a person, as a question about one call."""


class Refusal(Exception):
    """A call may not start. The message is its result."""

    def __init__(self, outcome: Outcome, message: str) -> None:
        super().__init__(message)
        self.outcome = outcome


class Gate:
    """With no policy only loops ask. With no approver nobody can answer. `auto` says yes to all but loops."""

    def __init__(self, policy: Policy | None = None, approver: Approver | None = None, *, auto: bool = False) -> None:
        self.policy, self.approver, self.auto = policy, approver, auto
        self.forgiving = False  # A rejection fails its call, and the run goes on.
        self.asking = asyncio.Lock()

    async def admit(self, needs: Sequence[Need], ask: Ask, opinion: Ruling | None = None) -> Ruling:
        async def judge() -> Ruling:
            ruling = await self.policy.decide(needs) if self.policy else Ruling("allow")
            return opinion if opinion and ruling.action not in ("deny", opinion.action) else ruling

        ruling = _unless_denied(await judge())
        if ruling.action == "allow" or self.auto:
            return ruling
        if self.approver is None and ruling.built_in:
            advice = "Go on without it, and say in your answer what is left for the user to do."
            raise Refusal("denied", f"Not run, because nobody is here to approve it. {ruling.reason} {advice}")
        if self.approver is None:
            raise Refusal("rejected", f"This call needs a person's approval, and nobody is here. {ruling.reason}")
        no = Refusal("denied" if self.forgiving else "rejected", "The user rejected this call.")
        return await self._consult(self.approver, judge, ask, no)

    async def admit_loop(self, tool: str, cycle: Sequence[Footprint], warned: bool, ask: Ask) -> None:
        async def judge() -> Ruling:
            unruled = Ruling("ask", "doom_loop", (tool,), "The model is repeating itself.")
            return await self.policy.decide([Need("doom_loop", tool)]) if self.policy else unruled

        ruling = await judge()
        if ruling.action == "allow":
            return
        calls = ", then ".join(f"`{step.label}`" for step in cycle)
        stop = Refusal("looped", f"doom_loop: {calls} kept coming back with the same result, so the run was stopped.")
        if ruling.action == "ask" and self.approver:
            await self._consult(self.approver, judge, ask, stop)
            return
        if warned:
            raise stop
        raise Refusal(
            "repeated",
            f"Not run (doom_loop): you keep repeating {calls}, and the result does not change. "
            "Use the result that you have, or try another way. If you repeat it again, the run stops.",
        )

    async def _consult(
        self, approver: Approver, judge: Callable[[], Awaitable[Ruling]], ask: Ask, no: Refusal
    ) -> Ruling:
        """Gives the ruling under which the call goes ahead."""
        async with self.asking:
            # While it waited for its turn, there may have been an "always", or a change of agent.
            if (ruling := _unless_denied(await judge())).action == "allow":
                return ruling
            answer = await ask(approver, ruling)
        if answer.reply == "always" and self.policy:
            self.policy.remember(ruling)
        if answer.reply == "reject" and answer.message:
            raise Refusal("denied", f"The user rejected this call, and says: {answer.message}")
        if answer.reply == "reject":
            raise no
        return ruling


def _unless_denied(ruling: Ruling) -> Ruling:
    if ruling.action == "deny":
        raise Refusal("denied", f"Denied. {ruling.reason} Do not work round this: go on without it.")
    return ruling
