from concurrent.futures import ThreadPoolExecutor

import pytest

from pawl.app.config.editing import remove_key, store_key
from pawl.core.errors import ConfigError

OURS, THEIRS = "~/.local/share/pawl/auth.json", "~/.local/share/opencode/auth.json"


def test_pawls_keys_outrank_opencodes_whose_file_is_never_written(place):
    logins = {"a": {"type": "api", "key": "1"}, "b": {"type": "api", "key": "2"}, "c": {"type": "oauth", "access": "3"}}
    theirs = place.write(THEIRS, logins)
    before = theirs.read_bytes()
    store_key("b", "4")
    config = place.load()
    assert config.keys == {"a": "1", "b": "4"}
    assert "the c login" in config.notices[0]
    assert place.path(OURS).stat().st_mode & 0o777 == 0o600
    assert (remove_key("b"), remove_key("b")) == (True, False)
    assert (place.load().keys["b"], theirs.read_bytes()) == ("2", before)


def test_keys_stored_at_once_all_land(place):
    names = [f"p{n}" for n in range(16)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(store_key, names, names))
    assert place.load().keys == {name: name for name in names}


def test_a_damaged_key_file_is_not_overwritten(place):
    path = place.write(OURS, '{"a": {"type": "api", "key": "1"')
    with pytest.raises(ConfigError, match=r"auth\.json, line 1"):
        store_key("b", "2")
    assert path.read_text().endswith('"1"')


def test_the_files_that_hold_keys_are_listed(place):
    key = place.write("~/keys/a", "dummy-key-in-a-file\n")
    place.write("~/prompt.md", "Be brief.")
    place.write(
        place.USER, {"provider": {"a": {"options": {"apiKey": "{file:~/keys/a}"}}}, "username": "{file:~/prompt.md}"}
    )
    literal = {"mcp": {"m": {"headers": {"Authorization": "Bearer dummy-key-written-out"}}}}
    theirs = place.write("~/.config/opencode/opencode.json", literal)
    config = place.load()
    assert set(config.key_files) == {place.path(OURS), place.path(THEIRS), key, theirs}
    assert set(config.secrets) == {"dummy-key-in-a-file", "dummy-key-written-out"}
    assert {theirs.parent, place.root / ".opencode", place.root / "pawl.jsonc"} <= set(config.config_paths)
