"""A language server to which each line with BAD in it is an error. It notes its starts in `log`, in its folder."""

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
    places = [{"line": at, "character": 0} for at, line in enumerate(text.split("\n")) if "BAD" in line]
    errors = [{"range": {"start": place, "end": place}, "message": "bad", "severity": 1} for place in places]
    if "taciturn" in sys.argv and not errors and document["version"] > 1:
        return
    for diagnostics in ([], errors):  # As servers do that check syntax first, and types after.
        send(method="textDocument/publishDiagnostics", params={"uri": document["uri"], "diagnostics": diagnostics})


with open("log", "a") as log:
    print("start", os.getpid(), file=log)
if "mute" in sys.argv:
    time.sleep(600)
while header := sys.stdin.buffer.readline():
    sys.stdin.buffer.readline()
    match json.loads(sys.stdin.buffer.read(int(header.split()[1]))):
        case {"method": "initialize", "id": id}:
            send(id=id, result={"capabilities": {"textDocumentSync": 1}})
        case {"method": "textDocument/didOpen", "params": {"textDocument": document}}:
            judge(document, document["text"])
        case {"method": "textDocument/didChange", "params": params}:
            judge(params["textDocument"], params["contentChanges"][0]["text"])
