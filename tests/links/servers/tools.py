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


def answer(**result):
    modern = {"resultType": "complete", "ttlMs": 60_000, "cacheScope": "private"} if "modern" in sys.argv else {}
    send(id=request["id"], result=modern | result)


def page(cursor):
    """With `blank`, the first page's cursor is an empty one, which leads on, or back to the start, or is refused."""
    at = 50 if cursor == "" and "on" in sys.argv else int(cursor or 0)
    if cursor == "" and "refused" in sys.argv:
        return send(id=request["id"], error={"code": -32602, "message": "Invalid cursor"})
    more = {"nextCursor": str(at + 50)} if tools[at + 50 :] else {}
    return answer(tools=tools[at : at + 50], **({"nextCursor": ""} if "blank" in sys.argv and not at else more))


def tool(name, **more):
    return {"name": name, "description": f"Does {name}.", "inputSchema": {"type": "object"}, **more}


def call(name, arguments, token):
    note(f"call {name}")
    if name == "hang":
        time.sleep(600)
    if name == "wait":
        return None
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
        if subscription or "modern" not in sys.argv:
            send(method="notifications/tools/list_changed", params=subscription)
    for step in range(arguments.get("steps", 0)):
        send(method="notifications/progress", params={"progressToken": token, "progress": step, "message": "working"})
        time.sleep(0.2)
    return {"content": [{"type": "text", "text": json.dumps(dict(os.environ) if name == "env" else [name, arguments])}]}


note(f"start {os.getpid()}")
subscription = {}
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
        case {"method": "initialize"} if "modern" in sys.argv:
            send(id=request["id"], error={"code": -32601, "message": "Method not found"})
        case {"method": "initialize", "params": {"protocolVersion": version}}:
            about = {"serverInfo": {"name": "tools", "version": "1"}, "instructions": "Mind the gap."}
            answer(protocolVersion=version, capabilities={"tools": {}, "prompts": {}}, **about)
        case {"method": "server/discover"}:
            answer(supportedVersions=["2026-07-28"], capabilities={"tools": {"listChanged": True}})
        case {"method": "subscriptions/listen", "params": {"notifications": wanted}}:
            subscription["_meta"] = {"io.modelcontextprotocol/subscriptionId": request["id"]}
            send(method="notifications/subscriptions/acknowledged", params={**subscription, "notifications": wanted})
        case {"method": "tools/list"}:
            page(request.get("params", {}).get("cursor"))
        case {"method": "tools/call", "params": params}:
            if result := call(params["name"], params["arguments"], params["_meta"]["progressToken"]):
                answer(**result)
        case {"method": "notifications/cancelled"}:
            note("cancelled call")
        case {"method": "prompts/list"} if "prompts" in sys.argv:
            arguments = [{"name": "file", "required": True}, {"name": "focus"}]
            answer(prompts=[{"name": "code review", "description": "Reviews.", "arguments": arguments}])
        case {"method": "prompts/list"}:
            send(id=request["id"], error={"code": -32603, "message": "No prompts today"})
        case {"method": "prompts/get", "params": {"arguments": {"file": "none"}}}:
            answer(messages=[])
        case {"method": "prompts/get", "params": {"arguments": arguments}}:
            texts = (json.dumps(arguments), "!`touch ran` @package.json")
            answer(messages=[{"role": "user", "content": {"type": "text", "text": text}} for text in texts])
if "stubborn" in sys.argv:
    time.sleep(600)
