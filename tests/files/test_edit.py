import os
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pawl.core.permissions import Need
from pawl.workspace.diffs import Diff
from pawl.workspace.matching import replacement, rewrite
from pawl.workspace.text import Document, lines_of

GBK = "# 项目配置\n".encode("gbk")

EDITS = {
    "crlf": (b"a\r\nb\r\n", "a\nb", "a\nx\nb", b"a\r\nx\r\nb\r\n"),
    "crlf sent": (b"a\nb\n", "a\r\nb", "x\r\ny", b"x\ny\n"),
    "crlf, last line": (b"a\r\nb", "b", "b\nc", b"a\r\nb\r\nc"),
    "bom": (b"\xef\xbb\xbfone\r\n", "one", "1", b"\xef\xbb\xbf1\r\n"),
    "mixed": (b"a\r\nb\nc\r\nd\n", "a\nb\nc\nd", "a\nB\nC\nd", b"a\r\nB\nC\nd\n"),
    "beside latin-1": (b"M\xfcller = 1\n", "= 1", "= 2", b"M\xfcller = 2\n"),
    "latin-1": (b"Gr\xf6\xdfe: 3\n", "Größe", "Höhe", b"H\xf6he: 3\n"),
    "gbk": (GBK + b"port = 80\n", "配置", "设置", "# 项目设置\nport = 80\n".encode("gbk")),
    "half a character": ("# 設定の表示\n\\\n".encode("sjis"), "\\", "/", "# 設定の表示\n/\n".encode("sjis")),
    "utf-16": ("\ufeff🐟\r\nb\r\n".encode("utf-16-be"), "b", "é\nc", "\ufeff🐟\r\né\r\nc\r\n".encode("utf-16-be")),
    "no escapes": (b"a\n", "a", r"$$ $& \1 \n", b"$$ $& \\1 \\n\n"),
    "tabs": (b"if a:\n\tb\n", "if a:\n    b", "if a:\n    if c:\n        b", b"if a:\n\tif c:\n\t\tb\n"),
    "tabs, one level": (b"\t\tb\r\n", "        b", "        b\n    c", b"\t\tb\r\n\tc\r\n"),
    "spaces": (b"  a\n    b\n", "\ta\n\t\tb", "\ta\n\t\t\tc", b"  a\n      c\n"),
    "shifted": (
        b"    a\n        b\n",
        "a\n    b",
        "a\n    b\n        c\nd",
        b"    a\n        b\n            c\n    d\n",
    ),
    "first margin left out": (b"\tif a:\n\t\tb\n", "if a:\n        b", "if c:\n        d", b"\tif c:\n\t\td\n"),
    "trailing spaces": ("“a”  \nb \nc \n".encode(), "“a”\nb\nc\n", "“a”\nB\nc\n", "“a”  \nB\nc \n".encode()),
    "alignment": (b"a\t= 1\n", "a = 1", "a = 2", b"a = 2\n"),
    "no last line end": (b"a\nb", "b\n", "b\nc\n", b"a\nb\nc"),
    "loose deletion": (b"a\n\tb\nc\n", "    b\n", "", b"a\nc\n"),
    "from mid-line": (
        b"if ready: \n\tport = 80 # x\n",
        "ready:\n    port = 80",
        "set:\n    p = 1",
        b"if set:\n\tp = 1 # x\n",
    ),
    "from mid-line, kept": (
        b"\tx = f(a,\n\t\tb)\n",
        "f(a,\n        b",
        "f(a,\n        c,\n        b",
        b"\tx = f(a,\n\t\tc,\n\t\tb)\n",
    ),
    "exact wins": (b"\ta b\n\ta  b\n", "a  b", "c", b"\ta b\n\tc\n"),
}


@pytest.mark.parametrize(("before", "old", "new", "after"), EDITS.values(), ids=EDITS)
async def test_only_the_replaced_text_changes(project, before, old, new, after):
    path = project.put("file", before)
    await project.edit("file", old, new)
    assert path.read_bytes() == after


REFUSALS = {
    "other middle": (
        "def f():\n    pay(total)\n    end()\n",
        "def f():\n    pay(price)\n    end()",
        "2|    pay(total)",
    ),
    "other quotes": ("say “hi”\n", 'say "hi"', "is not in file"),
    "lone CR": ("first\rsecond\r", "first\nsecond", "lone CR"),
    "joined words": ("a b\n", "ab", "is not in file"),
    "other nesting": ("if a:\n\tb\nc\n", "if a:\n    b\n    c", "nested otherwise"),
    "twice": ("f:\nx = 1\n\n\ng:\nx = 1\n", "x = 1", "1|f:\n2|x = 1\n3|\n--\n5|g:\n6|x = 1"),
    "twice, loosely": ("\tx = 1\n\t\tx = 1\n", "  x = 1", "fits 2 places"),
    "overlapping": ("aaa", "aa", "fits 2 places"),
    "in a long line": ("项=1;" * 30_000, "=1", "fits 30000 places"),
    "only whitespace": ("a\n\nb\n", "\t\n", "is not in file"),
    "empty": ("a", "", "oldString is empty"),
    "the same": ("new", "new", "the same"),
    "binary": (b"\x7fELF\0\0\1\2a", "a", "binary"),
}


@pytest.mark.parametrize(("content", "old", "reason"), REFUSALS.values(), ids=REFUSALS)
async def test_an_edit_never_guesses(project, content, old, reason):
    project.put("file", content)
    assert reason in await project.refusal(project.edit("file", old, "new"))


async def test_text_that_the_encoding_cannot_hold_is_refused(project):
    project.put("file", b"Gr\xf6\xdfe: 3\n")
    assert "has no '项'" in await project.refusal(project.edit("file", "3", "项"))


async def test_replace_all_follows_each_place(project):
    path = project.put("file", b"\tx = 1\r\ny\n\t\tx = 1\n")
    await project.edit("file", " x = 1", " x = 2\n z", replaceAll=True)
    assert path.read_bytes() == b"\tx = 2\r\n\tz\r\ny\n\t\tx = 2\n\t\tz\n"
    await project.edit("file", "2", "22", replaceAll=True)
    assert path.read_bytes().count(b"x = 22") == 2


async def test_an_empty_old_string_creates_a_file(project):
    await project.edit("new/file", "", "text")
    assert (project / "new/file").read_text() == "text"


async def test_the_preview_is_the_diff_and_is_made_when_it_is_asked_for(project):
    intent = project.intent("edit", filePath="a", oldString="5\n", newString="five\n")
    assert (intent.effect, intent.title, intent.paths) == ("write", "a", (str(project / "a"),))
    assert intent.needs == (Need("edit", str(project / "a")),)
    assert "does not exist" in intent.preview()
    project.put("a", "".join(f"{n}\n" for n in range(1, 10)))
    diff = "--- a\n+++ a\n@@ -2,7 +2,7 @@\n 2\n 3\n 4\n-5\n+five\n 6\n 7\n 8\n"
    assert intent.preview() == diff
    details = (await project.edit("a", "5\n", "five\n")).details
    assert details["filediff"] == {"file": str(project / "a"), "patch": diff, "additions": 1, "deletions": 1}


async def test_a_large_change_has_small_details(project):
    project.put("a", "".join(f"old {n}\n" for n in range(20_000)))
    output = await project.edit("a", "old", "new", replaceAll=True)
    assert output.text == "Edited a (+20000 -20000)."
    assert len(output.details["diff"]) < 9_000


async def test_a_whole_write_needs_a_current_read(project):
    path = project.put("a", "one\n")
    assert "not read" in await project.refusal(project.write("a", "mine\n"))
    await project.edit("a", "one", "two")
    assert "not read" in await project.refusal(project.write("a", "mine\n"))
    await project.read("a")
    status = path.stat()
    path.write_text("owt\n")
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert "changed since" in await project.refusal(project.write("a", "mine\n"))
    await project.edit("a", "owt", "three")  # It does not show the model the user's change.
    assert "changed since" in await project.refusal(project.write("a", "mine\n"))
    await project.read("a")
    await project.edit("a", "three", "four")
    path.touch()
    await project.write("a", "mine\n")
    await project.write("a", "mine again\n")
    assert path.read_text() == "mine again\n"


async def test_a_change_at_the_far_end_of_a_large_file_is_noticed(project):
    path = project.put("a", "line\n" * 100_000)
    await project.read("a")
    path.write_text("line\n" * 100_001)
    assert "changed since" in await project.refusal(project.write("a", "mine\n"))


async def test_a_whole_write_keeps_the_form_of_the_file(project):
    path = project.put("a", "\ufeffone\r\ntwo\r\n".encode("utf-16-le"))
    await project.read("a")
    await project.write("a", "one\n二\nthree\n")
    assert path.read_bytes() == "\ufeffone\r\n二\r\nthree\r\n".encode("utf-16-le")
    await project.write("new.bat", "a\r\nb\n")
    assert (project / "new.bat").read_bytes() == b"a\r\nb\n"
    await project.write("empty", "")
    assert (project / "empty").read_bytes() == b""


texts = st.lists(st.sampled_from(["a", "b", "c", "é", "\n", "\n", "\n", "\r\n"]), max_size=40).map("".join)


@given(texts, texts, texts, st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]))
def test_bytes_around_an_edit_stay(head, new, tail, encoding):
    document = Document("a", f"{head}<\r\n>{tail}".encode(encoding))
    after = document.spliced(replacement(document, "<\n>", new := new.replace("\r", ""), everywhere=False))
    text = after.decode(encoding)
    assert after == text.encode(encoding)
    assert text == head + new.replace("\n", "\r\n") + tail


def test_git_can_apply_every_diff(tmp_path):
    cases = []

    @settings(max_examples=200)
    @given(texts, texts, st.booleans())
    def collect(old, new, everywhere):
        document, new = Document("a", old.encode()), new.replace("\r", "")
        old = document.text
        if everywhere and "a" in old:
            splices, new = replacement(document, "a", new[:3], everywhere=True), old.replace("a", new[:3])
        else:
            splices = rewrite(old, new)
        if old != new:
            cases.append((old, new, Diff(f"./{len(cases)}", old, splices)))

    collect()
    for number, (old, new, diff) in enumerate(cases):
        (tmp_path / str(number)).write_text(old)
        assert diff.additions - diff.deletions == len(lines_of(new)) - len(lines_of(old))
    patch = "".join(diff.unified() for *_, diff in cases)
    subprocess.run(["git", "apply", "--whitespace=nowarn"], cwd=tmp_path, input=patch.encode(), check=True)
    assert [(tmp_path / str(number)).read_text() for number in range(len(cases))] == [new for _, new, _ in cases]
