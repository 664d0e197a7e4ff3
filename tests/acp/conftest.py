import asyncio
import os
from asyncio.subprocess import PIPE

import acp
import pytest
from acp import schema as s


class Editor:
    """The official client, joined to the installed command. `updates` holds what came, as it was on the wire."""

    def __init__(self, pawl):
        self.pawl, self.updates, self.questions, self.forms = pawl, [], [], []
        self.answers = asyncio.Queue()
        self.messages = []

    async def start(self, **capabilities):
        env = {"HOME": os.environ["HOME"], "PATH": os.environ["PATH"], "LANG": "C.UTF-8", **self.pawl.env}
        self.process = await asyncio.create_subprocess_exec(
            os.environ["PAWL"], "acp", stdin=PIPE, stdout=PIPE, stderr=PIPE, env=env, cwd=os.environ["HOME"]
        )
        self.agent = acp.connect_to_agent(
            self, self.process.stdin, self.process.stdout, use_unstable_protocol=True, observers=[self._observe]
        )
        self.hello = await self.agent.initialize(acp.PROTOCOL_VERSION, s.ClientCapabilities(**capabilities))
        return self

    def _observe(self, event):
        message = event.message
        if event.direction == "outgoing":
            return
        self.messages.append(message)
        if message.get("method") == "session/update":
            self.updates.append(message["params"]["update"] | {"session": message["params"]["sessionId"]})

    async def session_update(self, **_):
        pass

    async def request_permission(self, session_id, tool_call, options, **_):
        self.questions.append((session_id, tool_call, [option.option_id for option in options]))
        choice = await self.answers.get()
        outcome = s.AllowedOutcome(option_id=choice) if choice else s.DeniedOutcome()
        return s.RequestPermissionResponse(outcome=outcome)

    async def create_elicitation(self, message, mode, **_):
        self.forms.append(mode.requested_schema)
        return s.AcceptElicitationResponse(content=await self.answers.get())

    async def new(self, servers=()):
        self.opened = await self.agent.new_session(str(self.pawl.project), mcp_servers=list(servers))
        self.id = self.opened.session_id
        return self.id

    async def load(self, id):
        self.updates.clear()
        self.id = id
        return await self.agent.load_session(str(self.pawl.project), id, [])

    def send(self, *blocks, id=None):
        blocks = [acp.schema.TextContentBlock(text=block) if isinstance(block, str) else block for block in blocks]
        return asyncio.ensure_future(self.agent.prompt(id or self.id, blocks))

    async def say(self, *blocks):
        self.updates.clear()
        return (await self.send(*blocks)).stop_reason

    def of(self, kind, id=None):
        return [u for u in self.updates if u["sessionUpdate"] == kind and u["session"] == (id or self.id)]

    def text(self, kind="agent_message_chunk", id=None):
        return "".join(update["content"].get("text", "") for update in self.of(kind, id))

    def calls(self):
        """Each call as the editor would show it now."""
        calls = {}
        for update in self.updates:
            if update["sessionUpdate"] == "tool_call":
                assert update["toolCallId"] not in calls
                calls[update["toolCallId"]] = dict(update)
            elif update["sessionUpdate"] == "tool_call_update":
                calls[update["toolCallId"]] |= update
        return list(calls.values())

    async def until(self, condition):
        while not condition():
            assert self.process.returncode is None
            await asyncio.sleep(0.01)

    async def quit(self):
        self.process.stdin.close()
        errors = (await self.process.stderr.read()).decode()
        await self.process.wait()
        await self.agent.close()
        assert (errors, self.pawl.server.violations) == ("", [])
        for message in self.messages:
            if message.get("method") == "session/update":
                s.SessionNotification.model_validate(message["params"])


@pytest.fixture
async def editors(pawl):
    started = []

    async def start(**capabilities):
        started.append(editor := Editor(pawl))
        return await editor.start(**capabilities)

    yield start
    for editor in started:
        await editor.quit()
