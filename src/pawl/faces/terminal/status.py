"""The rows that say how things stand: the status line, and what the agent is doing and has still to hear."""

from pawl.app.account import tokens_in
from pawl.faces.formatting import dollars, percent
from pawl.faces.terminal.calls import since, spinner
from pawl.faces.terminal.conversation import Conversation
from pawl.faces.terminal.styled_lines import Line, cells, plain
from pawl.faces.terminal.todos import todo_rows
from pawl.faces.text import one_line

DOT = ("muted", " · ")


def agent_colour(conversation: Conversation) -> str:
    return "special" if conversation.is_open and conversation.session.agent.read_only else "accent"


def status_line(conversation: Conversation, width: int) -> Line:
    """On a narrow screen the words get shorter, and then the model's name. The figures stay."""
    start = [(agent_colour(conversation), f"  {conversation.session.agent.name}")]
    if conversation.auto:
        start.append(("warning", " auto"))
    if not (model := conversation.model_name):
        return [*start, DOT, ("warning", "no model: /login adds one")]
    if conversation.variant:
        model += f" ({conversation.variant})"
    line = [*start, DOT, ("muted", model), *_figures(conversation, "context")]
    if cells(plain(line)) <= width:
        return line
    figures = _figures(conversation, "ctx")
    room = max(width - cells(plain([*start, DOT, *figures])), 8)
    return [*start, DOT, ("muted", one_line(model.rpartition("/")[2], room)), *figures]


def work_rows(conversation: Conversation, width: int, room: int) -> list[Line]:
    facts = conversation.session.transcript.facts
    todos = facts.todos if any(todo.status in ("pending", "in_progress") for todo in facts.todos) else ()
    doing = [(agent_colour(conversation), f"{spinner()} {conversation.feed.activity}")]
    rows = [[*doing, DOT, ("muted", f"{since(conversation.began)} · Esc interrupts")]]
    for queued in facts.queue:
        when = "when this is done" if queued.follow_up else "at the next step"
        rows.append([("muted", f"  ↳ {when}: "), ("", one_line(queued.prompt.text, width))])
    return [*todo_rows(todos, width, max(room // 4, 2)), [], *rows] if todos else rows


def _figures(conversation: Conversation, context: str) -> Line:
    transcript, meter, figures = conversation.session.transcript, conversation.meter, []
    if conversation.window and transcript.history:
        used, limit = transcript.tokens, transcript.fit(conversation.window).context
        figures += [DOT, ("warning" if used > limit * 0.6 else "muted", f"{percent(used, limit)} {context}")]
    if meter.cost is not None:
        figures += [DOT, ("muted", dollars(meter.cost))]
    if sent := tokens_in(meter.usage):
        figures += [DOT, ("muted", f"{percent(meter.usage.cache_read, sent)} cached")]
    return figures
