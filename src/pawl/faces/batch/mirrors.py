"""One clone of each repository, whose objects all its working copies borrow."""

import asyncio
from collections import defaultdict
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from pawl.faces.batch.git import Git, GitError, init_repository

HEAD = "refs/pawl/head"
# HEAD is a pattern too, so that a repository whose default branch is missing can still be fetched.
REFSPECS = (f"+HEAD*:{HEAD}*", *(f"+refs/{kind}/*:refs/{kind}/*" for kind in ("heads", "tags", "remotes")))


class Mirrors:
    def __init__(self, folder: Path, git: Git) -> None:
        self._folder, self._git = folder, git
        self._turns: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._fetched: dict[str, str] = {}  # By repository: the batch that it was last fetched for.
        self._commits: dict[tuple[str, str, str], str] = {}

    def path(self, repo: str) -> Path:
        return self._folder / f"{_digest(repo)}.git"

    async def commit(self, batch: str, repo: str, rev: str) -> str:
        """The commit that `rev` names. The answer holds for the batch, though a branch may move."""
        async with self._turns[repo]:
            if (key := (batch, repo, rev)) not in self._commits:
                await self._update(batch, repo)
                self._commits[key] = await self._find(repo, rev)
            return self._commits[key]

    async def _update(self, batch: str, repo: str) -> None:
        if self._fetched.get(repo) != batch:
            mirror = self.path(repo)
            init_repository(mirror, f"ref: {HEAD}")
            for lock in (*mirror.glob("*.lock"), *mirror.glob("refs/**/*.lock")):  # Of a run that was killed.
                lock.unlink(missing_ok=True)
            try:
                await self._git.fetch(mirror, repo, *REFSPECS)
            except GitError as error:
                raise GitError(f"The repository cannot be fetched. {error}") from None
            self._fetched[repo] = batch

    async def _find(self, repo: str, rev: str) -> str:
        with suppress(GitError):
            return await self._resolve(repo, rev)
        try:  # A pull request's head, or a commit that no branch reaches.
            await self._git.fetch(self.path(repo), repo, f"+{rev}:refs/pawl/{_digest(rev)}")
            return await self._resolve(repo, f"refs/pawl/{_digest(rev)}")
        except GitError as error:
            raise GitError(f"The repository has no commit {rev!r}. {error}") from None

    async def _resolve(self, repo: str, rev: str) -> str:
        found = await self._git.run(self.path(repo), "rev-parse", "--verify", "--end-of-options", f"{rev}^{{commit}}")
        return found.decode().strip()


def _digest(text: str) -> str:
    return sha256(text.encode()).hexdigest()[:16]
