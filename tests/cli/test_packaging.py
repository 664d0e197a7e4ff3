import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

ROOT = Path(__file__).parents[2]


def imported():
    for file in ROOT.glob("src/pawl/**/*.py"):
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield node.module


def distribution(requirement):
    return re.match(r"[\w-]+", requirement)[0].lower().replace("_", "-")


def test_every_library_that_the_source_imports_is_declared():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    declared = set(map(distribution, project["dependencies"] + extras["fleet"] + extras["otel"]))
    libraries = {name.partition(".")[0] for name in imported()} - sys.stdlib_module_names - {"pawl"}
    providers = packages_distributions()
    assert {name for name in libraries if declared.isdisjoint(map(distribution, providers.get(name, ())))} == set()
