"""How to configure and start each agent against the scripted model, with every permission granted."""

from __future__ import annotations

import json
import os
import shutil
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from gauntlet.script import Call

MAX_OUTPUT = 8000


@dataclass
class Settings:
    window: int = 200_000  # the context size that the agent is told
    stall_ms: int | None = None  # the silence after which it should give a stream up
    permission: dict[str, Any] = field(default_factory=dict)  # opencode's format


def _write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def _peer(pattern: str) -> str:
    found = sorted(Path(os.environ.get("PEERS", ".")).resolve().glob(f"node_modules/{pattern}"))
    if not found:
        raise SystemExit(f"no node_modules/{pattern} under $PEERS: see README.md")
    return str(found[0])


class Opencode:
    protocols = ("anthropic", "chat", "responses")
    has_permissions = True
    config_file = ".config/opencode/opencode.json"

    def __init__(self, protocol: str | None = None) -> None:
        self.protocol = protocol or self.protocols[0]

    def configure(self, home: Path, url: str, settings: Settings) -> dict[str, str]:
        package = {"anthropic": "anthropic", "chat": "openai-compatible", "responses": "openai"}[self.protocol]
        options: dict[str, Any] = {"baseURL": f"{url}/v1", "apiKey": "scripted-key"}
        if settings.stall_ms:
            options["chunkTimeout"] = settings.stall_ms
        model = {"limit": {"context": settings.window, "output": MAX_OUTPUT}}
        provider = {"npm": f"@ai-sdk/{package}", "options": options, "models": {"scripted": model}}
        config = {
            "model": "local/scripted",
            "provider": {"local": provider},
            "permission": {"bash": "allow", "edit": "allow", **settings.permission},
        }
        _write(home / self.config_file, json.dumps(config))
        return self.environment()

    def environment(self) -> dict[str, str]:
        return {
            f"OPENCODE_DISABLE_{what}": "1"
            for what in ("MODELS_FETCH", "AUTOUPDATE", "LSP_DOWNLOAD", "DEFAULT_PLUGINS")
        }

    def command(self, prompt: str, resume: bool) -> list[str]:
        how = ["--continue"] if resume else ["--title", "trial"]
        return [_peer("opencode-linux-*/bin/opencode"), "run", "--pure", *how, prompt]

    def translate(self, call: Call) -> tuple[str, dict[str, Any]]:
        args = call.args
        match call.kind:
            case "shell":
                return "bash", {"command": args["command"], "timeout": 120_000}
            case "read":
                return "read", {"filePath": args["path"], "limit": 2000}
            case "edit":
                return "edit", {"filePath": args["path"], "oldString": args["old"], "newString": args["new"]}
        return call.kind, args


class Pawl(Opencode):
    config_file = ".config/pawl/pawl.json"

    def environment(self) -> dict[str, str]:
        return {}

    def command(self, prompt: str, resume: bool) -> list[str]:
        program = os.environ.get("PAWL") or shutil.which("pawl", path=f".venv/bin:{os.environ['PATH']}")
        if not program:
            raise SystemExit("no `pawl` in .venv/bin or on PATH: set $PAWL")
        return [os.path.abspath(program), "run", *["--continue"] * resume, prompt]


class Pi(Opencode):
    has_permissions = False

    def configure(self, home: Path, url: str, settings: Settings) -> dict[str, str]:
        api = {"anthropic": "anthropic-messages", "chat": "openai-completions", "responses": "openai-responses"}
        provider = {
            "baseUrl": url if self.protocol == "anthropic" else f"{url}/v1",
            "api": api[self.protocol],
            "apiKey": "scripted-key",
            "models": [{"id": "scripted", "contextWindow": settings.window, "maxTokens": MAX_OUTPUT}],
        }
        _write(home / ".pi/agent/models.json", json.dumps({"providers": {"local": provider}}))
        if settings.stall_ms:
            _write(
                home / ".pi/agent/settings.json", json.dumps({"retry": {"provider": {"timeoutMs": settings.stall_ms}}})
            )
        return {"PI_OFFLINE": "1"}

    def command(self, prompt: str, resume: bool) -> list[str]:
        return [_peer(".bin/pi"), "--model", "local/scripted", *["--continue"] * resume, "--print", prompt]

    def translate(self, call: Call) -> tuple[str, dict[str, Any]]:
        args = call.args
        match call.kind:
            case "shell":
                return "bash", {"command": args["command"], "timeout": 120}
            case "read":
                return "read", {"path": args["path"], "limit": 2000}
            case "edit":
                return "edit", {"path": args["path"], "edits": [{"oldText": args["old"], "newText": args["new"]}]}
        return call.kind, args


class Codex(Opencode):
    """Codex reads and edits through its shell tool."""

    protocols = ("responses",)
    has_permissions = False

    def configure(self, home: Path, url: str, settings: Settings) -> dict[str, str]:
        stall = f"stream_idle_timeout_ms = {settings.stall_ms}\n" if settings.stall_ms else ""
        _write(
            home / ".codex/config.toml",
            f'model = "scripted"\nmodel_provider = "local"\nmodel_context_window = {settings.window}\n'
            "check_for_update_on_startup = false\nallow_login_shell = false\n"
            "[analytics]\nenabled = false\n[features]\nplugins = false\napps = false\n"
            f'[model_providers.local]\nname = "local"\nbase_url = "{url}/v1"\nwire_api = "responses"\n{stall}',
        )
        return {}

    def command(self, prompt: str, resume: bool) -> list[str]:
        return [
            _peer("@openai/codex-linux-*/vendor/*/bin/codex"),
            "exec",
            *["resume", "--last"] * resume,
            "--dangerously-bypass-approvals-and-sandbox",
            prompt,
        ]

    def translate(self, call: Call) -> tuple[str, dict[str, Any]]:
        args = call.args
        match call.kind:
            case "shell":
                command = args["command"]
            case "read":
                command = f"cat {args['path']}"
            case "edit":
                lines = [f"-{line}" for line in args["old"].split("\n")] + [
                    f"+{line}" for line in args["new"].split("\n")
                ]
                command = "\n".join(
                    [
                        "apply_patch <<'EOF'",
                        "*** Begin Patch",
                        f"*** Update File: {args['path']}",
                        "@@",
                        *lines,
                        "*** End Patch",
                        "EOF",
                    ]
                )
            case _:
                return call.kind, args
        return "exec_command", {"cmd": command, "yield_time_ms": 30_000}


AGENTS = {"pawl": Pawl, "opencode": Opencode, "pi": Pi, "codex": Codex}
