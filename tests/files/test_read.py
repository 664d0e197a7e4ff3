import base64
import io
import os
import random
import re
import tracemalloc

import msgspec
import pytest
from PIL import Image

from pawl.core.errors import ToolFailure
from pawl.core.permissions import Need
from pawl.workspace.attachments import attachment_of
from pawl.workspace.text import BLOCK


async def follow(project, name):
    """Reads as a model would, by each page's own directions. Gives the lines and the sizes of the pages."""
    lines, sizes, place = {}, [], {}
    while True:
        rows = (page := await project.read(name, **place)).split("\n")
        sizes.append(len(page.encode()))
        footer = rows.pop() if rows[-1].startswith("[") else ""
        for row in rows:
            number, text = row.split("|", 1)
            lines[int(number)] = lines.get(int(number), "") + text
        if not (place := dict(re.findall(r"(offset|column)=(\d+)", footer))):
            assert list(lines) == list(range(1, len(lines) + 1))
            return list(lines.values()), sizes


async def test_lines_are_numbered_and_a_part_says_how_to_go_on(project):
    project.put("a", "one\n\n\tthree\fstill\nfour")
    assert await project.read("a") == "1|one\n2|\n3|\tthree\fstill\n4|four"
    assert await project.read("a", limit=2) == "1|one\n2|\n[Lines 1-2 of 4 (22 bytes). Go on with offset=3.]"
    assert await project.read("a", offset=4, limit=1) == "4|four\n[End of file.]"
    assert "only 4 lines" in await project.refusal(project.read("a", offset=5))
    assert "only 4 lines" in await project.refusal(project.read("a", offset=50))
    assert "no such column" in await project.refusal(project.read("a", column=9))
    assert "negative" in await project.refusal(project.read("a", offset=-2))
    project.put("empty")
    assert await project.read("empty") == "[The file is empty.]"


@pytest.mark.parametrize("limit", [4_800, 51_200])
async def test_all_of_a_one_line_file_comes_in_full_pieces(project, limit):
    project.limit = limit
    project.put("bundle.js", line := "".join(f"var é{n}=1;" for n in range(52_000)))
    lines, sizes = await follow(project, "bundle.js")
    assert lines == [line]
    assert min(sizes[:-1]) > limit - 200


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "gbk"])
@pytest.mark.parametrize("end", ["\n", "\r\n"])
async def test_pages_add_up_to_the_file(project, encoding, end):
    dice = random.Random(1)
    project.limit = 9_000
    lines = [dice.choice(["x", "项目配置 "]) * dice.choice([0, 1, 9, 60, 60, 900, 9000]) for _ in range(100)]
    project.put("a", (end.join(lines) + end).encode(encoding))
    assert (await follow(project, "a"))[0] == lines


async def test_a_page_may_end_anywhere_in_a_line_end(project):
    project.limit = 300
    for length in range(125, 150):
        for lines in ["x" * length], ["x" * length, "", "y"], ["a", "x" * length, "y"]:
            project.put("a", "\r\n".join(lines) + "\r\n")
            assert (await follow(project, "a"))[0] == lines


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("# 项目配置", "gbk"),
        ("title=你好", "gbk"),
        ("Größe: 3", "latin-1"),
        ("/* © 2001 Acme */", "latin-1"),
        ("He said “hi”", "cp1252"),
        ("# 設定ファイル", "shift_jis"),
        ("# 설정 파일", "euc_kr"),
        ("# Настройки", "cp1251"),
        *(("naïve 项目 🐟", each) for each in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")),
    ],
)
async def test_encodings(project, text, encoding):
    project.put("a", f"{text}\r\nport = 80\r\n".encode(encoding))
    assert (await project.read("a")).split("\n")[:2] == [f"1|{text}", "2|port = 80"]


async def test_an_encoding_may_show_late_and_damage_stays_local(project):
    project.put("late", b"x = 1\n" * BLOCK + "# 项目配置\n".encode("gbk"))
    assert "# 项目配置" in await project.read("late", offset=BLOCK)
    project.put("stray", "项目配置 héllo\n".encode() + b"\xfc\n")
    assert await project.read("stray") == "1|项目配置 héllo\n2|\ufffd"
    project.put("last", b"un caf\xe9")
    assert (await project.read("last")).startswith("1|un café")
    project.put("cut", "one\ntwo".encode("utf-16")[:-1])
    assert (await project.read("cut")).startswith("1|one\n2|tw\ufffd")


async def test_memory_does_not_follow_the_size_of_the_file(project):
    project.put("log", b"x" * 20_000_000 + b"\nlast\n")
    tracemalloc.start()
    try:
        assert await project.read("log", offset=2) == "2|last\n[End of file.]"
        assert await project.read("log", column=20_000_000) == "1|x\n2|last\n[End of file.]"
        assert tracemalloc.get_traced_memory()[1] < 3_000_000
    finally:
        tracemalloc.stop()


async def test_folders(project):
    for name in "b.txt", "a/inner", ".hidden", os.fsdecode(b"caf\xe9"):
        project.put(name)
    assert await project.read(".") == ".hidden\na/\nb.txt\ncaf\ufffd"
    assert await project.read(".", offset=2, limit=1) == "a/\n[Entries 2-2 of 4. Go on with offset=3.]"


async def test_what_cannot_be_read_says_why(project):
    project.put("src/Config.py")
    project.put("program", b"\x7fELF\2\1\1\0" + bytes(range(256)))
    os.mkfifo(project / "pipe")
    (project / "device").symlink_to(os.devnull)
    (project / "loop").symlink_to("loop")
    for path, reason in {
        "src/config.py": "Did you mean src/Config.py?",
        "srcs/Config.py": "Did you mean src?",
        "nothing": "does not exist",
        "program": "binary",
        "pipe": "pipe",
        "device": "device",
        "loop": "symbolic links",
        "program/x": "Not a directory",
        "a\0b": "NUL",
    }.items():
        assert reason in await project.refusal(project.read(path))


@pytest.mark.parametrize("kind", ["png", "jpeg", "gif", "webp"])
async def test_an_image_is_attached_as_what_it_is(project, kind):
    Image.new("RGB", (40, 30), "red").save(project / "picture.dat", kind)
    (attachment,) = (await project.call("read", filePath="picture.dat")).attachments
    assert attachment.mime == f"image/{kind}"
    assert base64.b64decode(attachment.data) == (project / "picture.dat").read_bytes()


def attach(path):
    return attachment_of(path.read_bytes(), path.name)


def test_images_and_pdfs_keep_to_the_limits_of_providers(project):
    Image.new("RGB", (4000, 100)).save(project / "wide.png")
    assert Image.open(io.BytesIO(base64.b64decode(attach(project / "wide.png").data))).size == (2000, 50)
    Image.frombytes("RGB", (1200, 1200), random.Random(0).randbytes(1200 * 1200 * 3)).save(project / "noise.png")
    assert len(attach(project / "noise.png").data) < 5_000_000
    assert attach(project.put("a.pdf", b"%PDF-1.4\n")).mime == "application/pdf"
    assert attach(project.put("text.png", "no image")) is None
    with pytest.raises(ToolFailure, match="damaged"):
        attach(project.put("cut.png", (project / "noise.png").read_bytes()[:5000]))
    with pytest.raises(ToolFailure, match="over 10 MB"):
        attach(project.put("big.pdf", b"%PDF-" + bytes(10_000_000)))


def test_a_grey_image_of_16_bits_keeps_its_shades(project):
    Image.new("I;16", (4000, 10), 100 * 256).save(project / "scan.png")
    assert Image.open(io.BytesIO(base64.b64decode(attach(project / "scan.png").data))).getpixel((0, 0))[0] == 100


def test_an_animation_that_is_cut_anywhere_is_shown_or_refused():
    frames = [Image.new("RGB", (9, 9), colour) for colour in ("red", "blue")]
    frames[0].save(whole := io.BytesIO(), "GIF", save_all=True, append_images=frames[1:])
    outcomes = set()
    for length in range(6, whole.tell() + 1):
        try:
            outcomes.add(attachment_of(whole.getvalue()[:length], "a.gif").name)
        except ToolFailure as failure:
            outcomes.add(str(failure))
    assert outcomes == {"a.gif", "a.gif is a damaged or enormous image, and cannot be shown."}


def test_intents_name_absolute_paths_and_leave_links_alone(project, home):
    (project / "link").symlink_to(home)
    intent = project.intent("read", filePath="./src/../link/a")
    assert (intent.effect, intent.title, intent.needs) == ("read", "link/a", (Need("read", str(project / "link/a")),))
    assert project.intent("read", filePath="~/a").needs == (Need("read", str(home / "a")),)


def test_the_five_tools_take_little_of_a_request(project):
    specs = [project.tools[name].spec for name in ("read", "write", "edit", "grep", "glob")]
    assert len(msgspec.json.encode(specs)) < 3_000
