"""The profile's text. Only macOS can enforce it."""

import os

from pawl.workspace.sandbox import Confinement
from pawl.workspace.sandbox.seatbelt import Seatbelt


def profile_of(root, home, **settings):
    _, _, profile, *rest = Seatbelt(Confinement(root, **settings), {"HOME": str(home)}).wrap(["true"])
    assert rest[-2:] == ["--", "true"]
    assert str(root) not in profile
    assert profile.count("(") == profile.count(")")
    for parameter in rest[:-2]:
        name, _, path = parameter.removeprefix("-D").partition("=")
        profile = profile.replace(f'(param "{name}")', path)
    return profile


def test_a_tighter_rule_comes_after_the_rule_for_its_folder(tmp_path, home):
    root = tmp_path.resolve() / 'a") (allow default'
    root.mkdir()
    (root / ".env").touch()
    profile = profile_of(root, home)
    change = "file-write* network-bind network-outbound"
    granted = profile.index(f"(allow file-read* {change} (subpath {root}))")
    assert profile.index(f"(deny {change} (subpath {root}/.git/hooks))") > granted
    assert profile.index(f"(deny file-read* {change} (subpath {root}/.env))") > granted
    assert profile.index(f"(deny file-write-unlink (literal {root}/.git))") > granted
    assert f"(deny file-read* {change} (subpath {home.resolve()}/.ssh))" in profile


def test_a_folder_with_a_secret_cannot_be_renamed(tmp_path, home):
    (tmp_path / "apps/web").mkdir(parents=True)
    (tmp_path / "apps/web/.env").touch()
    profile = profile_of(tmp_path, home)
    assert all(f"(deny file-write-unlink (literal {tmp_path / name}))" in profile for name in ("apps", "apps/web"))


def test_the_users_own_temporary_and_cache_folders_can_be_written_except_in_plan_mode(tmp_path, home, monkeypatch):
    folders = {65537: home / "T", 65538: home / "C"}
    monkeypatch.setattr(os, "confstr", lambda name: f"{folders[name]}/")
    for folder in folders.values():
        folder.mkdir()
    for folder in folders.values():
        assert f"network-outbound (subpath {folder}))" in profile_of(tmp_path, home)
        assert str(folder) not in profile_of(tmp_path, home, read_only=True)


def test_a_closed_network_has_no_rule_for_addresses(tmp_path, home):
    assert "remote ip" in profile_of(tmp_path, home)
    assert " ip " not in profile_of(tmp_path, home, network=False)
