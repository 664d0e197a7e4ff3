import json
from contextlib import closing

import pytest

from pawl.core.errors import PawlError
from pawl.faces.batch.results import Result, ResultsFile
from pawl.faces.batch.tasks import Task, read_tasks

URL = "https://example.com/app.git"
RECORDS = [
    {"id": 1, "repo": URL, "prompt": "Café\u2028☕", "model": None, "team": "ours"},
    {"id": "b", "repo": URL, "prompt": "Two\nlines", "max_steps": "7", "rev": "v1"},
]
LINES = [json.dumps(record, ensure_ascii=False) for record in RECORDS]
SAVED = {
    "plain": "\n".join(LINES).encode(),
    "a mark, CRLF and blank lines": f"\r\n{LINES[0]}\r\n \r\n{LINES[1]}\r\n\r\n".encode("utf-8-sig"),
    "joined files": b"".join(f"{line}\n".encode("utf-8-sig") for line in LINES),
    "UTF-16": "\r\n".join(LINES).encode("utf-16"),
    "an array": f"\n{json.dumps(RECORDS, indent=2)}".encode("utf-8-sig"),
}


def read(folder, content, **defaults):
    (folder / "tasks").write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_tasks(folder / "tasks", defaults)


@pytest.mark.parametrize("content", SAVED.values(), ids=list(SAVED))
def test_tasks_are_the_same_however_they_were_saved(tmp_path, content):
    assert read(tmp_path, content, max_steps=50) == [
        Task("1", "Café\u2028☕", URL, max_steps=50),
        Task("b", "Two\nlines", URL, "v1", max_steps=7),
    ]


@pytest.mark.parametrize(
    ("fields", "problem"),
    [
        ({"id": 1}, "taken by line 1"),
        ({"prompt": " "}, "no `prompt`"),
        ({"prompt": "\ud83d"}, "surrogate"),
        ({"max_step": 5}, "Did you mean `max_steps`"),
        ({"branch": "main"}, "Did you mean `rev`"),
        ({"max_cost": -1}, "at `max_cost`"),
        ({"rev": "--upload-pack=x"}, "no branch, tag or commit"),
        ({"rev": "a:refs/heads/main"}, "no branch, tag or commit"),
        ({"repo": "--upload-pack=x"}, "neither a URL"),
        ({"repo": "ext::sh -c x"}, "neither a URL"),
        ({"repo": "acme/app"}, "neither a URL"),
        ({"id": "a\x1b[2J"}, "control character"),
    ],
)
def test_every_bad_line_is_reported_by_its_number(tmp_path, fields, problem):
    bad = json.dumps({"id": "c", "repo": URL, "prompt": "Go."} | fields)
    with pytest.raises(PawlError, match=f"line 3: .*{problem}.*\n  line 4, column 8: .*\n  line 5: A task is"):
        read(tmp_path, f'{LINES[0]}\n\n{bad}\n{{"id": oops\n"text"')


@pytest.mark.parametrize(
    ("content", "problem"),
    [(b"PAR1\x15", "is Parquet"), (b"\n", "no tasks"), (b'{"id": "caf\xe9"}', "not UTF-8"), (b"\n[{},\n", "line 3")],
)
def test_a_file_that_is_no_list_of_tasks_is_explained(tmp_path, content, problem):
    with pytest.raises(PawlError, match=problem):
        read(tmp_path, content)


def test_a_line_cut_at_any_byte_costs_only_itself(tmp_path):
    with closing(ResultsFile(tmp_path / "out", "pawl")) as results:
        results.add(Result(id="a", reason="done", text="", session="s"))
        first = results.path.read_bytes()
        results.add(second := Result(id="b", reason="done", text="☕", session="s"))
        both = results.path.read_bytes()
        for cut in [*range(len(first), len(first) + 45), len(both) - 2]:
            results.path.write_bytes(both[:cut])
            assert list(results.take_up({"a", "b"})) == ["a"]
            results.add(second)
            assert results.path.read_bytes() == both
        results.path.write_bytes(both[:-1])
        assert (list(results.take_up({"a", "b"})), results.path.read_bytes()) == (["a", "b"], both)


@pytest.mark.parametrize("content", ["My notes", LINES[0], '{"cut\n{}\n'])
def test_another_kind_of_file_is_never_written_over(tmp_path, content):
    (tmp_path / "out").write_text(content)
    with closing(ResultsFile(tmp_path / "out", "pawl")) as results, pytest.raises(PawlError, match="Line 1 of"):
        results.take_up({"a"})
    assert (tmp_path / "out").read_text() == content
