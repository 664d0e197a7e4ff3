"""Settings that reach the model, or change how a run goes."""

import pytest

from gauntlet.script import shell


@pytest.mark.parametrize(("prefix", "sent"), [("OPENAI", 0.2), ("ANTHROPIC", None)])
def test_an_agents_sampling_is_sent_only_where_it_is_accepted(pawl, prefix, sent):
    pawl.env = {f"{prefix}_API_KEY": "x", f"{prefix}_BASE_URL": f"{pawl.server.url}/v1"}
    pawl.configure(agent={"build": {"temperature": 0.2, "category": "none of the provider's business"}})
    pawl("run", "-m", "some-model", "Hi")
    body = pawl.server.turns[0].body
    assert (body.get("temperature"), "category" in body) == (sent, False)


def test_the_size_of_a_result_can_be_set_and_a_key_of_no_effect_is_named(pawl):
    pawl.configure(tool_output={"max_bytes": 3000, "max_lines": 10}, shell="zsh")
    pawl.play([shell("seq 10000")])
    err = pawl("run", "Hi").stderr
    assert 2000 < len(pawl.server.turns[-1].texts("result")[0]) <= 3000
    assert (err.count("max_lines"), err.count("shell"), "max_bytes" in err) == (1, 1, False)
