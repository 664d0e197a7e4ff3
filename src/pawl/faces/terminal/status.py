"""The rows that say how things stand: the status line, and what the agent is doing and has still to hear."""

from pawl.faces.formatting import dollars, percent
from pawl.faces.terminal.calls import since, spinner
from pawl.faces.terminal.conversation import Conversation
from pawl.faces.terminal.lines import Line, cells, plain
from pawl.faces.terminal.todos import todo_rows
from pawl.faces.text import one_line

DOT = ("muted", " · ")


def agent_colour(conversation: Conversation) -> str:
    return "special" if conversation.is_open and conversation.session.agent.read_only else "accent"


def status_line(conversation: Conversation, width: int) -> Line:
    """On a narrow screen the words get shorter, and then the model's name. The figures stay."""
    session, meter, window = conversation.session, conversation.meter, conversation.window
    name = conversation.model_name
    model = f"{name} ({conversation.variant})" if conversation.variant else name
    line: Line = []
    for context, shown in (("context", model), ("ctx", model.rpartition("/")[2])):
        figures: Line = []
        if window and session.transcript.history:
            used, limit = session.transcript.tokens, session.transcript.fit(window).context
            figures += [DOT, ("warning" if used > limit * 0.6 else "muted", f"{percent(used, limit)} {context}")]
        if meter.cost is not None:
            figures += [DOT, ("muted", dollars(meter.cost))]
        if meter.sent:
            figures += [DOT, ("muted", f"{percent(meter.usage.cache_read, meter.sent)} cached")]
        start = [(agent_colour(conversation), f"  {session.agent.name}"), *[("warning", " auto")] * conversation.auto]
        room = width - cells(plain([*start, DOT, *figures]))
        line = [
            *start,
            DOT,
            ("muted", one_line(shown, max(room, 8))) if name else ("warning", "no model: /login adds one"),
            *figures,
        ]
        if len(shown) <= room:
            break
    return line


def work_rows(conversation: Conversation, width: int, room: int) -> list[Line]:
    facts = conversation.session.transcript.facts
    todos = facts.todos if any(todo.status in ("pending", "in_progress") for todo in facts.todos) else ()
    doing = [(agent_colour(conversation), f"{spinner()} {conversation.feed.activity}")]
    rows = [[*doing, DOT, ("muted", f"{since(conversation.began)} · Esc interrupts")]]
    for queued in facts.queue:
        when = "when this is done" if queued.follow_up else "at the next step"
        rows.append([("muted", f"  ↳ {when}: "), ("", one_line(queued.prompt.text, width))])
    return [*todo_rows(todos, width, max(room // 4, 2)), *[[]] * bool(todos), *rows]
