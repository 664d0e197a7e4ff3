import msgspec
import pytest

from pawl.core.errors import ToolFailure
from pawl.core.places import is_secret
from pawl.ports import Context
from pawl.tools.apply_patch import ApplyPatch
from pawl.tools.edit import Edit
from pawl.tools.glob import Glob
from pawl.tools.grep import Grep
from pawl.tools.read import Read
from pawl.tools.write import Write
from pawl.workspace.files import Files
from pawl.workspace.search import Search


class Project:
    """A folder, and one session's tools in it."""

    def __init__(self, folder):
        self.folder = folder
        self.limit = 51_200
        self.closed = lambda path: is_secret(path.rpartition("/")[2])
        files = Files(folder, folder)
        self.search = Search(folder, folder, lambda path: self.closed(path))
        tools = Read(files), Write(files), Edit(files), ApplyPatch(files), Grep(self.search), Glob(self.search)
        self.tools = {tool.name: tool for tool in tools}

    def __truediv__(self, name):
        return self.folder / name

    def put(self, name, content=""):
        path = self / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def tree(self):
        return {
            str(path.relative_to(self.folder)): path.is_file() and path.read_bytes() for path in self.folder.rglob("*")
        }

    def intent(self, name, **arguments):
        return self.tools[name].intent(self.tools[name].parse(arguments))

    async def call(self, name, **arguments):
        tool = self.tools[name]
        output = await tool.run(tool.parse(arguments), Context(limit=self.limit))
        assert len(output.text.encode()) <= self.limit
        msgspec.json.encode(output)  # It can be journaled.
        return output

    async def refusal(self, call):
        """The reason that a call failed, having changed nothing."""
        before = self.tree()
        with pytest.raises(ToolFailure) as failure:
            await call
        assert self.tree() == before
        assert len(str(failure.value).encode()) <= 4_800
        return str(failure.value)

    async def read(self, path, **options):
        return (await self.call("read", filePath=path, **options)).text

    async def write(self, path, content):
        return await self.call("write", filePath=path, content=content)

    async def edit(self, path, old, new, **options):
        return await self.call("edit", filePath=path, oldString=old, newString=new, **options)

    async def patch(self, body):
        return await self.call("apply_patch", patchText=f"*** Begin Patch\n{body}\n*** End Patch")

    async def grep(self, pattern, **options):
        return (await self.call("grep", pattern=pattern, **options)).text

    async def glob(self, pattern, **options):
        return (await self.call("glob", pattern=pattern, **options)).text


@pytest.fixture
def project(tmp_path):
    (folder := tmp_path / "my app é").mkdir()
    return Project(folder)
