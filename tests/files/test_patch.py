import errno
import os

import pytest

TWO = "class A:\n    def run():\n        go()\nclass B:\n    def run():\n        go()\n"

UPDATES = {
    "no marker": ("a\nb\n", " a\n-b\n+B", "a\nB\n"),
    "several hunks": ("a\nb\nc\nd\n", "@@\n-a\n+A\n\n@@\n c\n+x\n d", "A\nb\nc\nx\nd\n"),
    "context keeps its bytes": ("a \r\nb\r\nc\n", " a\n-b\n+B\n c", "a \r\nB\r\nc\n"),
    "bare empty context": ("a\n\nb\n", " a\n\n-b\n+B", "a\n\nB\n"),
    "anchor": (TWO, "@@ class A:\n-        go()\n+        stop()", TWO.replace("go", "stop", 1)),
    "nested anchors": (TWO, "@@ class B\n@@ def run():\n-        go()\n+        x()", TWO[:-5] + "x()\n"),
    "anchor as context": ("f:\na\n", "@@ f:\n f:\n-a\n+A", "f:\nA\n"),
    "anchor repeated": ("f:\na\nb\n", "@@ f:\n-a\n+A\n@@ f:\n-b\n+B", "f:\nA\nB\n"),
    "line numbers": ("a\nb\n", "@@ -7,2 +7,2 @@\n a\n-b\n+B", "a\nB\n"),
    "end of file": ("a\nb\na\n", "@@\n-a\n+z\n*** End of File", "a\nb\nz\n"),
    "final line end as context": ("a\nb\n", "-b\n+B\n ", "a\nB\n"),
    "append": ("a\nb\n", "@@\n+c\n@@\n-a\n+A", "A\nb\nc\n"),
    "append to nothing": ("", "+a", "a\n"),
    "no last line end": ("a\nb", " b\n+c", "a\nb\nc"),
    "insert below an anchor": ("a\nb\n", "@@ a\n+x", "a\nx\nb\n"),
    "tabs": ("if a:\n\tb\n", " if a:\n-    b\n+    c", "if a:\n\tc\n"),
    "a marker as context": ("*** Add File: x\na\n", " *** Add File: x\n-a\n+A", "*** Add File: x\nA\n"),
    "one file twice": ("a\n", "-a\n+b\n*** Update File: ./file\n-b\n+c", "c\n"),
}


@pytest.mark.parametrize(("before", "hunks", "after"), UPDATES.values(), ids=UPDATES)
async def test_updates(project, before, hunks, after):
    project.put("file", before)
    await project.patch(f"*** Update File: file\n{hunks}")
    assert project.tree() == {"file": after.encode()}


EVERYTHING = """\
*** Add File: new/added
+hello
*** Delete File: gone
*** Update File: script
*** Move to: bin/script
@@
-old
+new
*** Update File: last
-1
+2"""


def prepare(project):
    project.put("gone", b"\0\1\2\3")
    project.put("script", "old\n").chmod(0o755)
    project.put("last", "1\n")


async def test_a_patch_adds_deletes_moves_and_updates(project):
    prepare(project)
    intent = project.intent("apply_patch", patchText=f"<<'EOF'\n*** Begin Patch\n{EVERYTHING}\n*** End Patch\nEOF\n")
    assert intent.paths == tuple(str(project / name) for name in ("new/added", "gone", "script", "bin/script", "last"))
    assert tuple(need.subject for need in intent.needs) == intent.paths
    assert "-old\n+new\n" in intent.preview()
    output = await project.patch(EVERYTHING)
    assert project.tree() == {
        "new": False,
        "new/added": b"hello\n",
        "bin": False,
        "bin/script": b"new\n",
        "last": b"2\n",
    }
    assert (project / "bin/script").stat().st_mode & 0o777 == 0o755
    assert "Moved script to bin/script (+1 -1)." in output.text
    assert [file["type"] for file in output.details["files"]] == ["add", "delete", "move", "update"]


async def test_all_or_nothing(project, monkeypatch):
    prepare(project)
    assert "are not in last" in await project.refusal(project.patch(EVERYTHING.replace("-1", "-9")))
    (project / "last").chmod(0o444)
    assert "read-only" in await project.refusal(project.patch(EVERYTHING))
    (project / "last").chmod(0o644)
    replace = os.replace

    def failing(source, destination):
        if destination.endswith("/last"):
            raise OSError(errno.EIO, "Input/output error")
        replace(source, destination)

    monkeypatch.setattr(os, "replace", failing)
    assert "Input/output error" in await project.refusal(project.patch(EVERYTHING))


REFUSALS = {
    "two places": ("*** Update File: file\n-        go()\n+x", "fits 2 places"),
    "two anchors": ("*** Update File: file\n@@ def run():\n-        go()\n+x", "fits 2 places"),
    "no such anchor": ("*** Update File: file\n@@ class C:\n-        go()\n+x", "has no line 'class C:'"),
    "out of order": ("*** Update File: file\n-class B:\n+b\n@@\n-class A:\n+a", "order of the file"),
    "no change": ("*** Update File: file\n@@\n class A:", "has no line that begins"),
    "no sign": ("*** Update File: file\n@@\nclass A:", "Line 4"),
    "no file": ("", "names no file"),
    "missing": ("*** Delete File: files", "Did you mean file?"),
    "over an unread file": ("*** Add File: file\n+x", "not read"),
    "move onto a file": ("*** Update File: file\n*** Move to: other", "other exists"),
    "update after delete": ("*** Delete File: file\n*** Update File: file\n+x", "earlier part"),
    "move a link": ("*** Update File: link\n*** Move to: moved", "Use `mv`"),
    "replace a link": ("*** Delete File: link\n*** Add File: link\n+x", "of its own"),
}


@pytest.mark.parametrize(("body", "reason"), REFUSALS.values(), ids=REFUSALS)
async def test_refusals(project, body, reason):
    project.put("file", TWO)
    project.put("other")
    (project / "link").symlink_to("other")
    assert reason in await project.refusal(project.patch(body))


async def test_a_patch_that_was_cut_short_is_refused(project):
    call = project.call("apply_patch", patchText="*** Begin Patch\n*** Add File: a\n+half")
    assert "End Patch" in await project.refusal(call)


async def test_links_are_followed_by_updates_and_not_by_deletes(project):
    project.put("file", "a\nb\n")
    (project / "link").symlink_to("file")
    await project.patch("*** Update File: link\n-a\n+A\n*** Update File: file\n-b\n+B")
    await project.patch("*** Delete File: link")
    assert project.tree() == {"file": b"A\nB\n"}


async def test_a_file_that_was_read_can_be_deleted_and_added_again(project):
    project.put("file", "a\n")
    await project.read("file")
    await project.patch("*** Delete File: file\n*** Add File: file\n+b")
    assert project.tree() == {"file": b"b\n"}
