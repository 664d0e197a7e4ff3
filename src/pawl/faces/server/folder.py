"""One of the folders that the server works in."""

import asyncio
from collections.abc import Sequence

from pawl.app.agent import Agent
from pawl.core.entries import FileChange
from pawl.core.errors import ConfigError
from pawl.core.rules import Rule
from pawl.faces.opencode.prices import Prices
from pawl.faces.opencode.projection import Projection
from pawl.faces.opencode.shapes import Json
from pawl.ports import SessionInfo, Store


class Folder:
    def __init__(self, agent: Agent) -> None:
        self.agent, self.project = agent, agent.project
        self.directory = str(self.project.directory)
        self.prices = Prices(self.project)
        self.approvals: list[Rule] = []  # The answers of "always", which all of its sessions share.
        self.models: list[str] = []  # Once a client has asked for them.
        self.default_model, self.notices = "", list(self.project.config.notices)
        try:
            self.default_model = self.project.model(None).name
        except ConfigError as error:  # Its sessions can still be read, and a prompt can name a model.
            self.notices.append(str(error))

    async def fold(self, store: Store, info: SessionInfo) -> Projection:
        entries = store.entries(info.id)
        if not entries:
            return Projection(info, (), self.prices, self.default_model)
        return await asyncio.to_thread(Projection, info, entries, self.prices, self.default_model)

    async def load_prices(self, projection: Projection) -> None:
        for model in {reply.model for _, reply in projection.unpriced}:
            await self.prices.load(model).wait()

    async def diff(self, changes: Sequence[FileChange]) -> list[Json]:
        if not changes or (snapshots := self.project.snapshots()) is None:
            return []
        try:
            files = await snapshots.diff(changes)
        finally:
            await snapshots.close()
        added = {change.path: change.before is None for change in reversed(changes)}
        deleted = {change.path: change.after is None for change in changes}
        return [
            {
                "file": file.path,
                "patch": file.patch,
                "additions": file.additions,
                "deletions": file.deletions,
                "status": "added" if added.get(path) else "deleted" if deleted.get(path) else "modified",
            }
            for file, path in ((file, str(self.project.root / file.path)) for file in files)
        ]
