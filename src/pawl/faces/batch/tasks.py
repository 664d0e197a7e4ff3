"""A task, and the file that lists them."""

import json
import re
from collections.abc import Iterator
from difflib import get_close_matches
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta
from msgspec.structs import replace

from pawl.core.errors import PawlError
from pawl.core.parts import Value
from pawl.faces.text import one_line
from pawl.runtime.session import MAX_PROMPT

MAX_TASKS = 100_000
MAX_PROBLEMS = 20
SWE_BENCH = {"instance_id": "id", "problem_statement": "prompt", "base_commit": "rev"}
OTHER_NAMES = {
    **dict.fromkeys(("branch", "commit", "ref", "revision"), "rev"),
    "repository": "repo",
    "limits": "max_steps`, `max_cost` or `max_time",
}

Name = Annotated[str, Meta(min_length=1, max_length=2000)]
Positive = Annotated[float, Meta(gt=0, le=1e9)]


class Task(Value, frozen=True):
    id: Name
    prompt: Annotated[str, Meta(max_length=MAX_PROMPT)]
    repo: Name
    rev: Name = "HEAD"
    model: Name | None = None
    variant: Name | None = None
    agent: Name | None = None
    max_steps: Annotated[int, Meta(gt=0)] | None = None
    max_cost: Positive | None = None
    max_time: Positive | None = None
    check: Annotated[str, Meta(max_length=30_000)] | None = None
    check_time: Positive = 600.0

    def session(self, batch: str) -> str:
        """A task that asks for other work is another session. One with only new limits or another model is not."""
        return "ses_" + sha256(msgspec.json.encode((batch, self.id, self.prompt, self.repo, self.rev))).hexdigest()[:26]


def read_tasks(path: Path, defaults: dict[str, Any], *, local: bool = True) -> list[Task]:
    """Every task, or an error that lists the bad lines. Unless they are `local`, folders are the workers' to find."""
    tasks: list[Task] = []
    places: dict[str, str] = {}
    problems: list[str] = []
    locate = cache(lambda repo, on_github: _located(repo, path.resolve().parent, on_github, local))
    for place, record in _records(path):
        try:
            task, is_instance = _task(json.loads(record) if isinstance(record, str) else record, defaults)
            if places.setdefault(task.id, place) != place:
                raise ValueError(f"The id {task.id!r} is taken by {places[task.id]}.")
            tasks.append(replace(task, repo=locate(task.repo, is_instance)))
        except json.JSONDecodeError as error:
            hint = "Each task is one JSON object on one line."
            problems.append(f"{place}, column {error.colno}: {error.msg.removesuffix(' at')}. {hint}")
        except (ValueError, RecursionError) as error:
            problems.append(f"{place}: {one_line(str(error), 300)}")
        if len(problems) == MAX_PROBLEMS:
            problems.append("The rest was not read.")
            break
        if len(tasks) > MAX_TASKS:
            raise PawlError(f"{path} has over {MAX_TASKS:,} tasks. Split it into several batches.")
    if problems:
        raise PawlError("\n  ".join([f"Nothing was started, because {path} needs mending:", *problems]))
    if not tasks:
        raise PawlError(f'{path} has no tasks. Each line is like {{"id": "a", "repo": "../app", "prompt": "Fix it."}}')
    return tasks


def _records(path: Path) -> Iterator[tuple[str, Any]]:
    """Each line's text, or each item of an array, with where it is."""
    try:
        with path.open("rb") as file:
            if (start := file.read(4)) == b"PAR1":  # As SWE-bench is published.
                raise PawlError(f"{path} is Parquet. Save it as JSON lines, as `to_json` of `datasets` does.")
        with path.open(encoding=json.detect_encoding(start)) as lines:
            first = True
            for number, line in enumerate(lines, 1):
                if first and line.lstrip().startswith("["):
                    items = json.loads("\n" * (number - 1) + line + lines.read())
                    yield from ((f"item {at}", item) for at, item in enumerate(items, 1))
                elif line := line.lstrip("\ufeff").rstrip():  # Files that were joined with `cat` have several marks.
                    first = False
                    yield f"line {number}", line
    except UnicodeError:
        raise PawlError(f"{path} is not UTF-8 text. Save it as UTF-8, with one JSON object to a line.") from None
    except (ValueError, RecursionError) as error:
        raise PawlError(f"{path} begins as a JSON array, but is none: {error}.") from None
    except OSError as error:
        raise PawlError(f"{path} cannot be read: {error.strerror}.") from None


def _task(record: Any, defaults: dict[str, Any]) -> tuple[Task, bool]:
    """With whether it is an instance of SWE-bench, whose answers and hints are left out as any other field is."""
    if not isinstance(record, dict):
        raise ValueError("A task is a JSON object, with an `id`, a `prompt` and a `repo`.")
    is_instance = "instance_id" in record
    fields = {SWE_BENCH.get(name, name): value for name, value in record.items() if value not in (None, "")}
    for name in fields:
        if (meant := _meant(name)) and meant not in fields:
            raise ValueError(f"There is no field `{name}`. Did you mean `{meant}`?")
    if missing := [name for name in ("id", "prompt", "repo") if not str(fields.get(name, "")).strip()]:
        raise ValueError(f"It has no `{'` and no `'.join(missing)}`.")
    fields |= {name: str(fields[name]) for name in ("id", "rev") if type(fields.get(name)) is int}
    try:
        task = msgspec.convert(defaults | fields, Task, strict=False)
        msgspec.json.encode(task)
    except msgspec.ValidationError as error:
        raise ValueError(f"{error}.".replace("`$.", "`")) from None
    except UnicodeError:
        raise ValueError("It holds half of a surrogate pair, such as a lone \\ud83d.") from None
    if re.search(r"^[-+^]|[\x00-\x20:*?\[\\]", task.rev):
        raise ValueError(f"The `rev` {task.rev!r} is no branch, tag or commit.")
    if re.search(r"[\x00-\x1f]", task.id + task.repo) or "\0" in (task.check or ""):
        raise ValueError("The `id`, the `repo` or the `check` holds a control character.")
    return task, is_instance


@cache
def _meant(name: str) -> str | None:
    """The field that `name` is a slip for. A misspelt limit would otherwise be no limit."""
    if name in Task.__struct_fields__:
        return None
    near = get_close_matches(name.lower(), Task.__struct_fields__, n=1, cutoff=0.85)
    return near[0] if near else OTHER_NAMES.get(name)


def _located(repo: str, beside: Path, on_github: bool, local: bool) -> str:
    """A URL or an absolute path, so never an option."""
    if re.match(r"(https?|ssh|git|file)://(?!-)|(\w[\w.-]*@)?\w[\w.-]*:(?!:|//)", repo):
        return repo
    try:
        folder = (beside / Path(repo).expanduser()).resolve()
        if (folder / ".git").exists() or (folder / "objects").is_dir():
            return str(folder)
    except (OSError, RuntimeError) as error:
        raise ValueError(f"The `repo` cannot be looked at: {error}.") from None
    if on_github and re.fullmatch(r"\w[\w.-]*/[\w.-]+", repo):
        return f"https://github.com/{repo}.git"
    if not local and repo.startswith("/"):
        return repo
    raise ValueError(f"The `repo` is neither a URL nor the top folder of a Git repository: {folder}")
