"""From names, variables and config to endpoints. Only the servers that a test starts are ever contacted."""

import msgspec
import pytest

from pawl.app.config import AgentConfig, Config
from pawl.app.providers import key_variables, keys_in_effect, list_models, resolve_model
from pawl.core import stream as s
from pawl.core.errors import ConfigError
from pawl.core.messages import Prompt
from pawl.core.parts import Attachment, Usage
from pawl.core.window import Window
from pawl.models.discovery import offered
from pawl.models.endpoint import Deadlines
from pawl.models.remote import RemoteModel
from tests.models.support import answer, ask, endpoint, failure_of, text_of

ANTHROPIC, OPENAI = {"ANTHROPIC_API_KEY": "a"}, {"OPENAI_API_KEY": "o"}
BOTH = ANTHROPIC | OPENAI
GATEWAY = OPENAI | {"OPENAI_BASE_URL": "https://gw.invalid/api"}
OWN = {"npm": "@ai-sdk/openai-compatible", "options": {"baseURL": "https://own.invalid/v1"}}


def resolve(name=None, env=None, variant=None, **config):
    return resolve_model(name, msgspec.convert(config, Config), env or {}, variant)


@pytest.mark.parametrize(
    ("name", "env", "chosen", "protocol"),
    [
        (None, BOTH, "anthropic/claude-sonnet-5-5", "anthropic"),
        (None, BOTH | {"OPENCODE_PROVIDER": "openai"}, "openai/gpt-5.5", "responses"),
        ("x", BOTH | {"PAWL_PROVIDER": "anthropic", "OPENCODE_PROVIDER": "openai"}, "anthropic/x", "anthropic"),
        ("gpt-5", BOTH, "openai/gpt-5", "responses"),
        ("claude-sonnet-4-20250514", BOTH, "anthropic/claude-sonnet-4-20250514", "anthropic"),
        ("claude-sonnet-4-20250514", GATEWAY, "openai/claude-sonnet-4-20250514", "chat"),
        ("qwen/qwen3", GATEWAY, "openai/qwen/qwen3", "chat"),
        ("anthropic/claude", GATEWAY | {"PAWL_PROVIDER": "openai"}, "openai/anthropic/claude", "chat"),
        ("gpt-5", OPENAI | {"OPENAI_BASE_URL": "https://api.openai.com/v1/"}, "openai/gpt-5", "responses"),
        ("openrouter/a/b", {"OPENROUTER_API_KEY": "k"}, "openrouter/a/b", "chat"),
        ("kimi/k", {"MOONSHOT_API_KEY": "k"}, "moonshotai/k", "chat"),
        (None, {"ANTHROPIC_API_KEY": " ", "DEEPSEEK_API_KEY": "k"}, "deepseek/deepseek-v4-pro", "chat"),
        ("ollama/qwen3:8b", BOTH, "ollama/qwen3:8b", "chat"),
        ("llamacpp", {}, "llamacpp/default", "chat"),
    ],
)
def test_names(name, env, chosen, protocol):
    model = resolve(name, env)
    assert (model.name, model.endpoint.protocol) == (chosen, protocol)
    assert resolve(model.name, env).endpoint == model.endpoint


@pytest.mark.parametrize(
    ("name", "env", "config", "words"),
    [
        (None, {"OLLAMA_HOST": "x"}, {}, "pawl auth login`; set ANTHROPIC_API_KEY, OPENAI_API_KEY"),
        ("claude-x", {}, {}, "Set ANTHROPIC_API_KEY, or"),
        ("groq/x", BOTH, {}, "Set GROQ_API_KEY"),
        ("antropic/x", BOTH, {}, "no provider named `antropic`"),
        (None, {"PAWL_PROVIDER": "nope"}, {}, "PAWL_PROVIDER is `nope`"),
        (None, OPENAI | {"OPENAI_BASE_URL": "localhost:80"}, {}, "OPENAI_BASE_URL is not a web address"),
        (None, OPENAI | {"OPENAI_BASE_URL": "http://h:port"}, {}, "OPENAI_BASE_URL is not a web address"),
        (None, {"OPENAI_API_KEY": "a\nb: c"}, {}, "The key in OPENAI_API_KEY"),
        ("openai/x", BOTH, {"disabled_providers": ["openai"]}, "switched off"),
        ("openai/x", BOTH, {"provider": {"openai": {"whitelist": ["y"]}}}, "ruled out"),
        ("p/x", {}, {"provider": {"p": {}}}, "Set provider.p.options.baseURL"),
        ("p/x", {}, {"provider": {"p": {"npm": "left-pad"}}}, "does not speak"),
        ("p/x", {}, {"provider": {"p": OWN | {"models": {"x": {"headers": {"a": "b\r\nc: d"}}}}}}, "one line"),
        ("openai/x", BOTH, {"provider": {"openai": {"options": {"timeout": "5s"}}}}, "milliseconds"),
        ("azure/x", {"AZURE_API_KEY": "k", "AZURE_RESOURCE_NAME": "a.invalid/"}, {}, "Set AZURE_RESOURCE_NAME"),
    ],
)
def test_errors_name_the_remedy(name, env, config, words):
    with pytest.raises(ConfigError, match=words):
        resolve(name, env, **config)


CLOUD = {"AZURE_API_KEY": "k", "AZURE_RESOURCE_NAME": "r", "AWS_BEARER_TOKEN_BEDROCK": "k", "AWS_REGION": "eu-1"}
DEPLOYED = {"useDeploymentBasedUrls": True, "apiVersion": "v"}


@pytest.mark.parametrize(
    ("name", "options", "protocol", "base", "header"),
    [
        ("azure/d", {}, "responses", "r.openai.azure.com/openai/v1", "api-key"),
        ("azure/d", DEPLOYED, "chat", "r.openai.azure.com/openai/deployments/d?api-version=v", "api-key"),
        ("azure/claude-x", {}, "anthropic", "r.services.ai.azure.com/anthropic", "x-api-key"),
        ("bedrock/anthropic.claude-x", {}, "anthropic", "bedrock-mantle.eu-1.api.aws/anthropic", "authorization"),
        ("bedrock/openai.gpt-5.5", {}, "responses", "bedrock-mantle.eu-1.api.aws/openai/v1", "authorization"),
        ("bedrock/xai.grok-4.6", {}, "responses", "bedrock-mantle.eu-1.api.aws/openai/v1", "authorization"),
        ("bedrock/openai.gpt-oss-20b", {}, "chat", "bedrock-mantle.eu-1.api.aws/v1", "authorization"),
        ("bedrock/qwen.x", {}, "chat", "bedrock-mantle.eu-1.api.aws/v1", "authorization"),
    ],
)
def test_clouds(name, options, protocol, base, header):
    found = resolve(name, CLOUD, provider={"azure": {"options": options}}).endpoint
    assert (found.protocol, found.base, found.key_headers) == (protocol, f"https://{base}", (header,))


@pytest.mark.parametrize(
    ("short", "base"),
    [
        ("0.0.0.0", "http://0.0.0.0:11434"),
        (":1234", "http://127.0.0.1:1234"),
        ("::1", "http://[::1]:11434"),
        ("[::]", "http://[::]:11434"),
        ("[::1]:1234", "http://[::1]:1234"),
        ("box/ollama", "http://box:11434/ollama"),
        ("ollama.com", "https://ollama.com"),
    ],
)
def test_ollama_host_is_read_as_ollama_reads_it(short, base):
    assert resolve("ollama/m", {"OLLAMA_HOST": short}).endpoint.base == base


EVERY_KEY = dict.fromkeys(key_variables(Config()), "k")


@pytest.mark.parametrize(
    ("name", "asked", "given"),
    [
        ("claude-sonnet-5-5", "none", "low"),
        ("claude-opus-4-8", "none", "none"),
        ("claude-sonnet-4-6", "xhigh", "max"),
        ("gpt-5.5", "minimal", "low"),
        ("gpt-5.5", "max", "xhigh"),
        ("gemini-3.5-flash", "none", "low"),
        ("kimi-k3", "none", "low"),
        ("glm-5.3", "medium", "high"),
        ("mistral-medium-latest", "low", "high"),
        ("grok-4.6", "max", "high"),
        ("groq/openai/gpt-oss-120b", "none", "low"),
        ("groq/unheard-of", "max", "max"),
    ],
)
def test_an_effort_becomes_the_nearest_that_the_model_accepts(name, asked, given):
    assert resolve(name, EVERY_KEY, asked).endpoint.effort == given


@pytest.mark.parametrize(
    ("name", "sent"), [("glm-5.3", True), ("kimi-k3", False), ("openrouter/openai/gpt-5.5", False)]
)
def test_an_agents_temperature_goes_only_to_models_that_accept_one(name, sent):
    model = resolve_model(name, Config(), EVERY_KEY, agent=AgentConfig(temperature=0.2))
    assert ("temperature" in model.endpoint.options) == sent


@pytest.mark.parametrize(
    ("name", "settings", "media"),
    [
        ("anthropic/m", {}, ("image", "pdf")),
        ("ollama/m", {}, ("image",)),
        ("deepseek/deepseek-v4-pro", {}, ()),
        ("zai/glm-5.3", {}, ()),
        ("zai/glm-5.3", {"attachment": True}, ("image", "pdf")),
        ("openai/m", {"attachment": False}, ()),
        ("openai/m", {"attachment": True, "modalities": {"input": ["text", "pdf"]}}, ("text", "pdf")),
    ],
)
def test_what_a_model_reads(name, settings, media):
    provider, model = name.split("/")
    assert resolve(name, EVERY_KEY, provider={provider: {"models": {model: settings}}}).endpoint.media == media


async def test_the_user_is_told_once_that_an_attachment_is_left_out(site):
    site.pages["/v1/chat/completions"] = answer()
    remote, pictured = RemoteModel(endpoint("chat", site.url, media=())), Prompt("", (Attachment("image/png", "aW1n"),))
    notices = [text_of(await ask(remote, prompt), s.Notice) for prompt in (Prompt("Hi."), pictured, pictured)]
    assert ["`modalities`" in notice for notice in notices] == [False, True, False]


def test_a_provider_of_the_users_own_gets_no_other_providers_key():
    assert resolve("p/x", BOTH, provider={"p": OWN | {"npm": "@ai-sdk/openai"}}).endpoint.all_headers == {}


def test_secrets():
    own = {"env": ["OWN_KEY"], "options": {"apiKey": "c", "headers": {"Authorization": "Bearer h", "X-Team": "t"}}}
    config = msgspec.convert({"provider": {"p": own}, "keys": {"groq": "s"}}, Config)
    assert keys_in_effect(config, BOTH | {"OWN_KEY": "e", "PATH": "p"}) == set("aoches")
    assert {"OWN_KEY", "GEMINI_API_KEY", "AWS_BEARER_TOKEN_BEDROCK"} <= key_variables(config)


async def test_a_models_settings_reach_the_request(site):
    site.pages["/v1/responses"] = answer("responses")
    model = {
        "id": "wire",
        "limit": {"context": 50_000, "output": 4_000},
        "headers": {"X-B": "model"},
        "options": {"serviceTier": "flex", "reasoningEffort": "low", "textVerbosity": "low"},
        "variants": {"deep": {"reasoningEffort": "high"}, "low": {"disabled": True}},
    }
    options = {"baseURL": site.url, "headers": {"X-A": "a", "x-b": "b"}, "chunkTimeout": 2_000, "headerTimeout": False}
    config = {"provider": {"p": {"npm": "@ai-sdk/openai", "options": options, "models": {"m": model}}}}
    remote = resolve("m", variant="deep", keys={"p": "stored"}, **config)

    assert await remote.window() == Window(50_000, 4_000)
    assert text_of(await ask(remote)) == "Hi."
    [(_, headers, body)] = site.seen
    assert [headers[name] for name in ("authorization", "x-a", "x-b")] == ["Bearer stored", "a", "model"]
    assert [body[key] for key in ("model", "service_tier", "text")] == ["wire", "flex", {"verbosity": "low"}]
    assert (body["reasoning"]["effort"], remote.endpoint.deadlines) == ("high", Deadlines(float("inf"), 2, 2))
    with pytest.raises(ConfigError, match="no variant `low`"):
        resolve("p/m", variant="low", **config)


async def test_a_gateway_to_a_hosted_model_is_asked_nothing_else_and_can_search(site):
    site.pages["/api/v1/messages"] = answer("anthropic")
    remote = resolve("claude-haiku-4-5", ANTHROPIC | {"ANTHROPIC_BASE_URL": f"{site.url}/api"}, web_search=True)
    assert (await remote.window(), text_of(await ask(remote))) == (Window(200_000, 32_000), "Hi.")
    [(_, headers, body)] = site.seen
    assert (headers["x-api-key"], body["tools"][-1]["name"]) == ("a", "web_search")


@pytest.mark.parametrize(
    ("id", "context"),
    [
        ("claude-sonnet-4-20250514", 200_000),
        ("anthropic/claude-opus-4.6", 1_000_000),
        ("gpt-5.4-mini", 272_000),
        ("gpt-5.5", 922_000),
        ("mistralai/devstral-2512", 256_000),
        ("gpt-oss-120b", 128_000),
    ],
)
async def test_known_windows(id, context):
    assert (await RemoteModel(endpoint(id=id)).window()).context == context


PROPS, ROUTED_PROPS = {"default_generation_settings": {"n_ctx": 9_000}}, "/props?model=m&autoload=false"


def listing(**fields):
    return {"data": [{"id": "text-embedding"}, {"id": "m", **fields}]}


@pytest.mark.parametrize("named", [True, False])
@pytest.mark.parametrize(
    ("provider", "pages"),
    [
        ("vllm", {"/v1/models": listing(max_model_len=9_000)}),
        ("llamacpp", {"/v1/models": listing(meta={"n_ctx": 9_000, "n_ctx_train": 65_536})}),
        ("llamacpp", {"/v1/models": listing(), "/props": PROPS, ROUTED_PROPS: PROPS}),
        ("lmstudio", {"/v1/models": listing(), "/api/v0/models": listing(loaded_context_length=9_000)}),
    ],
)
async def test_a_local_server_is_asked_once_for_its_model_and_window(site, provider, pages, named):
    site.pages = pages | {"/v1/chat/completions": answer()}
    remote = resolve(provider if named else None, {f"{provider if named else 'openai'}_BASE_URL".upper(): site.url})
    assert [(await remote.window()).context for _ in range(2)] == [9_000] * 2
    await ask(remote)
    assert (site.seen[-1][2]["model"], site.paths.count("/v1/models")) == ("m", 1)


async def test_ollama_loads_its_model_to_tell_the_window_and_a_small_one_is_reported(site):
    def load(handler):
        site.pages["/api/ps"] = {"models": [{"name": "m:latest", "context_length": 4_096}]}
        return {}

    site.pages = {"/api/ps": {"models": []}, "/api/generate": load, "/v1/chat/completions": answer()}
    remote = resolve("ollama/m", {"OLLAMA_HOST": site.url.removeprefix("http://")})
    assert (await remote.window()).context == 4_096
    assert "only 4,096 tokens. Raise OLLAMA_CONTEXT_LENGTH" in text_of(await ask(remote), s.Notice)


async def test_a_model_that_its_first_request_loads_is_then_asked_for_its_window(site):
    def load(handler):
        site.pages["/api/v0/models"] = listing(loaded_context_length=9_000)
        return answer()

    site.pages = {"/v1/models": listing(), "/api/v0/models": listing(), "/v1/chat/completions": load}
    remote = resolve("lmstudio", {"LMSTUDIO_BASE_URL": site.url})
    windows = []
    for _ in range(3):
        windows.append((await remote.window()).context)
        await ask(remote)
    assert (windows, site.paths.count("/api/v0/models")) == ([128_000, 9_000, 9_000], 2)


async def test_a_server_that_is_loading_is_asked_again_and_may_be_at_another_port(sites):
    usual, other = sites(), sites()
    usual.pages = other.pages = dict.fromkeys(["/v1/models", "/v1/chat/completions"], (503, {}, b"Loading model"))
    remote = RemoteModel(endpoint("chat", usual.url, local=True, other_bases=(other.url,)))
    assert (await remote.window(), (await failure_of(remote)).kind) == (Window(), "transient")
    other.pages = {"/v1/models": listing(max_model_len=9_000), "/v1/chat/completions": answer()}
    assert ((await remote.window()).context, text_of(await ask(remote))) == (9_000, "Hi.")


async def test_a_server_that_replies_but_tells_nothing_is_soon_left_alone(site):
    site.pages = {"/v1/models": (503, {}, b""), "/v1/chat/completions": answer()}
    remote = resolve(None, {"OPENAI_BASE_URL": site.url})
    for _ in range(4):
        assert text_of(await ask(remote)) == "Hi."
    assert (site.paths.count("/v1/models"), site.seen[-1][2]["model"]) == (2, "gpt-5.5")


async def test_listing_models(site):
    site.pages["/v1/models"] = listing()
    own = {"options": {"baseURL": site.url}, "models": {"mine": {}}, "blacklist": ["text-embedding"]}
    assert await list_models(msgspec.convert({"provider": {"p": own}}, Config), {}) == ["p/mine", "p/m"]


async def test_a_listing_has_its_protocols_headers(site):
    site.pages["/v1/models"] = lambda handler: listing() if handler.headers["anthropic-version"] else (400, {}, b"")
    assert "anthropic/m" in await list_models(Config(), ANTHROPIC | {"ANTHROPIC_BASE_URL": site.url})


@pytest.mark.parametrize(
    ("dialect", "path", "id"),
    [("anthropic", "/v1/models?limit=1000&a=1", "m"), ("google", "/v1/models?a=1", "models/m")],
)
async def test_the_makers_own_listings(site, dialect, path, id):
    site.pages[path] = {"data": [{"id": id}]}
    assert (await offered(endpoint("chat", f"{site.url}?a=1", dialect=dialect)))[1] == {"m": None}


async def test_listing_one_provider_asks_no_other(sites):
    local, other = sites(), sites()
    local.pages["/v1/models"] = listing()
    env = {"VLLM_BASE_URL": local.url, "OPENAI_BASE_URL": other.url}
    assert (await list_models(Config(), env, "vllm"), other.seen) == (["vllm/text-embedding", "vllm/m"], [])
    assert await list_models(Config(), env, "groq") == []
    with pytest.raises(ConfigError, match="no provider named `nope`"):
        await list_models(Config(), env, "nope")


def test_prices():
    usage = Usage(input=100_000, output=10_000, cache_read=50_000)
    cost = {"input": 1, "output": 10, "cache_read": 0.2, "context_over_200k": {"input": 2, "output": 20}}
    own = resolve("p/m", provider={"p": OWN | {"models": {"m": {"cost": cost}}}})
    assert (own.price(usage), own.price(usage + usage), own.price(Usage(cost=7))) == pytest.approx((0.21, 1.0, 7))
    assert resolve("claude-haiku-4-5", ANTHROPIC).price(usage) == pytest.approx(0.155)
    assert resolve("claude-haiku-4-5", GATEWAY).price(usage) == pytest.approx(0.155)
    assert resolve("bedrock/anthropic.claude-haiku-4-5", CLOUD).price(usage) == pytest.approx(0.155)
    assert resolve("openai/anthropic/claude-haiku-4.5", GATEWAY).price(usage) == pytest.approx(0.155)
    assert (resolve("ollama/m").price(usage), resolve("unheard-of", GATEWAY).price(usage)) == (0, None)
