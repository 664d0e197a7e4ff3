import itertools
import json
import threading

import pytest

from pawl import Agent, Prompt
from pawl.testing import ScriptedModel, says


class Cast(ScriptedModel):
    """A script for each session, found by its first prompt. When one runs out, the session says that it is done."""

    def __init__(self, scripts):
        super().__init__(then=itertools.repeat(self._next))
        self._scripts = {name: iter(replies) for name, replies in scripts.items()}

    def of(self, name):
        return [request for request in self.requests if self._name(request) == name]

    def _name(self, request):
        return next(message.text for message in request.history if isinstance(message, Prompt))

    def _next(self, request):
        name = self._name(request)
        reply = next(self._scripts.get(name, iter(())), says(f"{name} is done"))
        return reply(request) if callable(reply) else reply


@pytest.fixture
def cast():
    return lambda **scripts: Cast(scripts)


@pytest.fixture
def write(tmp_path):
    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def agent(tmp_path, home, write):
    """An agent in a scratch project. `settings` are the user's own, so they need no trust."""

    def agent(model, settings=(), **options):
        write(home / ".config/pawl/pawl.json", json.dumps(dict(settings)))
        return Agent(model, directory=tmp_path, **options)

    return agent


@pytest.fixture
def route(server):
    """Has the scripted server answer each request with a function of it, so that sessions can run side by side."""

    def route(choose):
        lock, reply = threading.Lock(), server.reply

        def routed(request):
            with lock:
                server.script = iter([choose(request)])
                return reply(request)

        server.reply = routed

    return route
