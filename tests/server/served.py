"""The installed `pawl serve`, and clients of it."""

import json
import threading
import time
from base64 import b64encode

import httpx2

PASSWORD = "open-sesame-0123456789"
TOKEN = b64encode(f"opencode:{PASSWORD}".encode()).decode()


def until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return found


class Events(list):
    """All that one listener has heard."""

    def __init__(self, http, path="/event", **options):
        threading.Thread(target=self._read, args=(http, path, options), daemon=True).start()
        until(lambda: self)

    def _read(self, http, path, options):
        try:
            with http.stream("GET", path, **options) as response:
                for line in response.iter_lines():
                    if line:
                        self.append(json.loads(line.removeprefix("data: ")))
        except httpx2.TransportError:
            pass  # The test has killed the server.

    def of(self, type, **properties):
        bare = [event.get("payload", event) for event in self]
        return [e["properties"] for e in bare if e["type"] == type and properties.items() <= e["properties"].items()]

    def wait(self, type, count=1, **properties):
        return until(lambda: self.of(type, **properties)[count - 1 :])[0]

    def messages(self, session):
        """What a client that keeps its own copy has, by the rules of opencode's terminal UI."""
        infos, parts = {}, {}
        for event in list(self):
            it = event["properties"]
            match event["type"] if it.get("sessionID") == session else None:
                case "message.updated":
                    infos[it["info"]["time"]["created"], it["info"]["id"]] = it["info"]
                case "message.removed":
                    infos = {key: info for key, info in infos.items() if info["id"] != it["messageID"]}
                case "message.part.updated":
                    parts.setdefault(it["part"]["messageID"], {})[it["part"]["id"]] = dict(it["part"])
                case "message.part.removed":
                    del parts[it["messageID"]][it["partID"]]
                case "message.part.delta":
                    parts[it["messageID"]][it["partID"]]["text"] += it["delta"]
        return [
            {"info": info, "parts": [part for _, part in sorted(parts.get(info["id"], {}).items())]}
            for _, info in sorted(infos.items())
        ]


class Served:
    def __init__(self, pawl, *args):
        self.pawl, self._args = pawl, args
        self.responses = []
        pawl.env["PAWL_SERVER_PASSWORD"] = PASSWORD
        self.start()

    def start(self):
        self.process = self.pawl.start("serve", "--port", "0", *self._args)
        first = self.process.stdout.readline().decode()
        assert first.startswith("pawl server listening on "), self.process.stderr.read().decode()
        self.url = first.split()[-1]
        self.http = httpx2.Client(
            base_url=self.url, auth=("opencode", PASSWORD), timeout=90, trust_env=False, verify=False
        )
        self.events = Events(self.http)

    def stop(self):
        if self.process.poll() is None:
            self.process.terminate()
        _, errors = self.process.communicate()
        assert (b"Traceback" in errors, self.pawl.server.violations) == (False, []), errors.decode()

    def __call__(self, method, path, /, body=None, status=200, **query):
        self.responses.append(response := self.http.request(method, path, json=body, params=query))
        assert response.status_code == status, response.text
        return response.json() if response.content else None

    def get(self, path, /, **options):
        return self("GET", path, **options)

    def post(self, path, body=None, **options):
        return self("POST", path, body, **options)

    def session(self, **body):
        return self.post("/session", body)["id"]

    def prompt(self, id, text, **more):
        return self.post(f"/session/{id}/message", {"parts": [{"type": "text", "text": text}], **more})

    def send(self, id, text, **more):
        self.post(f"/session/{id}/prompt_async", {"parts": [{"type": "text", "text": text}], **more}, status=204)

    def history(self, id):
        return self.get(f"/session/{id}/message")


def parts_of(messages, type):
    return [part for message in messages for part in message["parts"] if part["type"] == type]


def texts(*messages):
    return [part["text"] for part in parts_of(messages, "text") if not part.get("synthetic")]
