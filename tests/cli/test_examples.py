import os
import subprocess
import sys
from pathlib import Path

from gauntlet.script import Call, Text

EXAMPLES = Path(__file__).parents[2] / "examples"


def example(pawl, name):
    command = [sys.executable, "-W", "error", "-X", "dev", EXAMPLES / name]
    done = subprocess.run(command, cwd=pawl.project, env=os.environ | pawl.env, capture_output=True, text=True)
    assert (done.returncode, "Warning" in done.stderr, "Traceback" in done.stderr) == (0, False, False), done.stderr
    return done.stdout


def test_one_task(pawl):
    pawl.play([Text("It is lantern-fish.")])
    assert example(pawl, "one_task.py") == "It is lantern-fish.\n"


def test_custom_tool(pawl):
    pawl.play([Call("deploy", {"service": "api"})])
    assert "[deploy: running]\n[deploy: completed]" in example(pawl, "custom_tool.py")
    assert pawl.server.turns[-1].texts("result") == ["api is live."]


def test_processor_alone(pawl):
    assert "The sum is 42." in example(pawl, "processor_alone.py")


def test_the_demo_needs_no_key_heeds_no_config_and_leaves_nothing(pawl, home):
    pawl.env = {}
    pawl.configure(permission="deny")
    done = pawl("demo")
    assert all(words in done.stdout for words in ("scripted", "项目名是 lantern-fish", "f16999"))
    assert all(words in done.stderr for words in ("verdict continue", "doom_loop", "Summarised"))
    assert [path.name for path in home.iterdir()] == [".config"]
