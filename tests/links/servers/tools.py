"""An MCP server that can misbehave. It notes its starts and calls in `log`, in its folder, and offers `tools.json`."""

import json
import os
import sys
import time

USUAL = ("echo", "env", "hang", "die", "slow", "grow", "touch", "return")


def note(line):
    with open("log", "a") as log:
        print(line, file=log)


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def tool(name, **more):
    return {"name": name, "description": f"Does {name}.", "inputSchema": {"type": "object"}, **more}


def call(name, arguments, token):
    note(f"call {name}")
    if name == "hang":
        time.sleep(600)
    if name == "die":
        sys.exit("out of cheese")
    if name == "return":
        return arguments
    if "repeat" in arguments:
        return {"content": [{"type": "text", "text": chr(arguments["repeat"]) * arguments["times"]}]}
    if name == "touch":
        open("made.txt", "w").close()
    if name == "grow":
        tools.append(tool("newborn"))
        send(method="notifications/tools/list_changed")
    for step in range(arguments.get("steps", 0)):
        send(method="notifications/progress", params={"progressToken": token, "progress": step, "message": "working"})
        time.sleep(0.2)
    return {"content": [{"type": "text", "text": json.dumps(dict(os.environ) if name == "env" else [name, arguments])}]}


note(f"start {os.getpid()}")
tools = [*map(tool, USUAL), tool("look", annotations={"readOnlyHint": True})]
if os.path.exists("tools.json"):
    with open("tools.json") as file:
        tools = json.load(file)
if "mute" in sys.argv:
    time.sleep(600)
while "flood" in sys.argv:
    print("y\n" * 10_000)
print("A banner, which is no message.", flush=True)
for line in sys.stdin:
    match request := json.loads(line):
        case {"method": "initialize", "params": {"protocolVersion": version}}:
            about = {"serverInfo": {"name": "tools", "version": "1"}, "instructions": "Mind the gap."}
            send(id=request["id"], result={"protocolVersion": version, "capabilities": {"tools": {}}, **about})
        case {"method": "tools/list"}:
            at = int(request.get("params", {}).get("cursor", 0))
            more = {"nextCursor": str(at + 50)} if tools[at + 50 :] else {}
            send(id=request["id"], result={"tools": tools[at : at + 50], **more})
        case {"method": "tools/call", "params": params}:
            send(id=request["id"], result=call(params["name"], params["arguments"], params["_meta"]["progressToken"]))
if "stubborn" in sys.argv:
    time.sleep(600)
