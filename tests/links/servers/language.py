"""A language server to which each BAD is an error. It notes its starts in `log`, in its folder."""

import json
import os
import sys
import time


def send(**message):
    body = json.dumps({"jsonrpc": "2.0", **message}).encode()
    sys.stdout.buffer.write(b"Content-Length: %d\r\nContent-Type: x\r\n\r\n%b" % (len(body), body))
    sys.stdout.flush()


def judge(document, text):
    if "CRASH" in text:
        sys.exit("a bug")
    leads = [(at, line.partition("BAD")[0]) for at, line in enumerate(text.split("\n")) if "BAD" in line]
    places = [{"line": at, "character": len(lead.encode("utf-16-le")) // 2} for at, lead in leads]
    errors[:] = [{"range": {"start": place, "end": place}, "message": "bad", "severity": 1} for place in places]
    if "loading" in sys.argv or (not errors and ("silent" in sys.argv or is_taciturn(document))):
        return
    time.sleep(0.5 if errors and "slow" in sys.argv else 0)
    for diagnostics in ([], errors):  # As servers do that check syntax first, and types after.
        send(method="textDocument/publishDiagnostics", params={"uri": document["uri"], "diagnostics": diagnostics})


def is_taciturn(document):
    return "taciturn" in sys.argv and document["version"] > 1


errors, refusals = [], [-32801, -32802]
with open("log", "a") as log:
    print("start", os.getpid(), file=log)
if "mute" in sys.argv:
    time.sleep(600)
while header := sys.stdin.buffer.readline():
    sys.stdin.buffer.readline()
    match json.loads(sys.stdin.buffer.read(int(header.split()[1]))):
        case {"method": "initialize", "id": id} if "unfit" in sys.argv:
            send(id=id, error={"code": -32603, "message": "No compiler found."})
        case {"method": "initialize", "id": id}:
            pulled = {"diagnosticProvider": {}} if "loading" in sys.argv else {}
            send(id=id, result={"capabilities": {"textDocumentSync": 1, **pulled}})
        case {"method": "shutdown", "id": id} as request if "params" not in request and "stubborn" not in sys.argv:
            send(id=id, result=None)
        case {"method": "exit"}:
            with open("log", "a") as log:
                print("exit", os.getpid(), file=log)
            break
        case {"method": "textDocument/diagnostic", "id": id} if refusals:
            send(id=id, error={"code": refusals.pop(), "message": "Still loading."})
        case {"method": "textDocument/diagnostic", "id": id}:
            send(id=id, result={"kind": "full", "items": errors})
        case {"method": "textDocument/didOpen", "params": {"textDocument": document}}:
            judge(document, document["text"])
        case {"method": "textDocument/didChange", "params": params}:
            judge(params["textDocument"], params["contentChanges"][0]["text"])
