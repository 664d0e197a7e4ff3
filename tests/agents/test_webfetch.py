"""Every connection here goes to this file's own server, on loopback."""

import gzip
import io
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from PIL import Image

from pawl import Answer, ToolFailure
from pawl.testing import ScriptedModel, calls, says
from pawl.tools.web import visit
from pawl.tools.web.addresses import is_private, target_of

HTML = {"content-type": "text/html"}
LOCAL = {"network": {"127.0.0.1": "allow"}}


class Site(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url, self.pages, self.hits = f"http://127.0.0.1:{self.server_port}", {}, []
        self.closing = threading.Event()

    def handle_error(self, request, client_address):
        pass  # A fetch that is past a limit hangs up.


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.hits.append(self.path)
        if self.path == "/silent":
            self.server.closing.wait()
        status, headers, body = self.server.pages.get(self.path, (404, HTML, b"<p>No such page</p>"))
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *args):
        pass


@pytest.fixture
def site(monkeypatch):
    for name in ("http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY", "no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    with Site() as site:
        threading.Thread(target=site.serve_forever, args=(0.005,)).start()
        yield site
        site.closing.set()
        site.shutdown()


@pytest.fixture
def fetch(agent):
    async def fetch(*urls, permission=LOCAL, approver=None, **arguments):
        model = ScriptedModel(*(calls("webfetch", url=url, **arguments) for url in urls), says("Done"))
        await agent(model, permission=permission, approver=approver).run("Fetch")
        return model.results[-1]

    return fetch


@pytest.fixture
def person():
    async def approve(question):
        approve.asked.append((question.ruling.permission, *question.ruling.subjects))
        return Answer("once")

    approve.asked = []
    return approve


@pytest.fixture
def names(monkeypatch):
    """Stands in for DNS: each look-up takes the next answer for its name, and the last one stays."""
    answers = {}
    monkeypatch.setattr(visit, "look_up", lambda host: answers[host].pop(0) if answers[host][1:] else answers[host][0])
    return answers


async def test_a_page_comes_in_each_format(site, fetch):
    page = b"<script>go()</script><form><h1>Fish</h1><p>See <a href=../b>this</a>.<img src=data:image/png;base64,QUJD>"
    site.pages["/a/c"] = (200, HTML, page)
    markdown, text, html = [(await fetch(f"{site.url}/a/c", format=f)).output for f in (None, "text", "html")]
    assert markdown == f"# Fish\n\nSee [this]({site.url}/b)."
    assert (text, html) == ("Fish\n\nSee this.", page.decode())


@pytest.mark.parametrize(
    ("kind", "body"),
    [
        ("text/html; charset=GB2312", "<p>找不到配置文件，请检查路径</p>".encode("gbk")),
        ("text/html", '<meta charset="gbk"><p>找不到配置文件，请检查路径</p>'.encode("gbk")),
        ("text/plain; charset=nonsense", "找不到配置文件，请检查路径".encode("utf-8-sig")),
        ("text/plain; charset=utf-8", "找不到配置文件，请检查路径".encode("utf-16")),
        ("application/json", "找不到配置文件，请检查路径".encode()),
    ],
)
async def test_charsets(site, fetch, kind, body):
    site.pages["/"] = (200, {"content-type": kind, "content-encoding": "gzip"}, gzip.compress(body))
    assert (await fetch(site.url)).output == "找不到配置文件，请检查路径"


async def test_an_image_is_attached(site, fetch):
    Image.new("RGB", (3000, 10)).save(picture := io.BytesIO(), "PNG")
    site.pages["/x/.."] = site.pages["/"] = (200, {}, picture.getvalue())
    assert [attachment.mime for attachment in (await fetch(f"{site.url}/x/..")).attachments] == ["image/png"]


@pytest.mark.parametrize(
    ("path", "words"),
    [
        ("/none", "HTTP 404.\nNo such page"),
        ("/round", "more than 10 times"),
        ("/bomb", "over 10 MB"),
        ("/declared", "size exceeded"),
        ("/binary", "binary"),
        ("/file", "only http and https"),
        ("/silent", "within 0.2 s"),
    ],
)
async def test_failures_name_their_cause(site, fetch, path, words):
    site.pages |= {
        "/round": (302, {"location": "/round"}, b""),
        "/bomb": (200, {"content-encoding": "gzip"}, gzip.compress(b"a" * 11_000_000, 1) if path == "/bomb" else b""),
        "/declared": (200, {"content-length": "99000000"}, b"a"),
        "/binary": (200, {}, bytes(range(256)) * 8),
        "/file": (302, {"location": "file:///nowhere"}, b""),
    }
    result = await fetch(site.url + path, timeout=0.2 if path == "/silent" else None)
    assert (result.outcome, words in result.output) == ("error", True), result.output


async def test_a_private_address_asks_first_and_the_answer_covers_its_own_redirects(site, fetch, person):
    site.pages |= {"/": (302, {"location": "/home"}, b""), "/home": (200, {}, b"Home")}
    assert ((await fetch(site.url, permission={"*": "allow"})).outcome, site.hits) == ("denied", [])
    assert (await fetch(site.url, permission={}, approver=person)).output == f"[Redirected to {site.url}/home]\nHome"
    assert person.asked == [("network", "127.0.0.1")]


async def test_a_redirect_to_another_private_host_is_not_followed(site, fetch):
    site.pages["/"] = (302, {"location": f"http://localhost:{site.server_port}/inner"}, b"")
    assert ("/inner, which is on this machine" in (await fetch(site.url)).output, site.hits) == (True, ["/"])


async def test_a_redirect_does_not_get_round_a_rule(site, fetch):
    site.pages["/"] = (302, {"location": "/open/%2e%2e/closed"}, b"")
    result = await fetch(site.url, permission=LOCAL | {"webfetch": {f"{site.url}/closed": "deny"}})
    assert ("is denied" in result.output, site.hits) == (True, ["/"])


@pytest.mark.parametrize("hooks", [{}, {"PreToolUse": [{"hooks": [{"command": "true"}]}]}])
async def test_a_name_is_judged_by_its_address_which_is_then_used(site, agent, person, names, hooks):
    names["wiki.test"], site.pages["/"] = [["127.0.0.1"]], (200, {}, b"Wiki")
    model = ScriptedModel(calls("webfetch", url=f"http://wiki.test:{site.server_port}"), says("Done"))
    await agent(model, {"hooks": hooks}, approver=person).run("Fetch")
    assert (model.results[0].output, person.asked) == ("Wiki", [("network", "wiki.test")])


async def test_a_name_that_turns_private_after_the_first_look_asks_at_the_next_call(site, fetch, person, names):
    names["wiki.test"], url = [[], ["127.0.0.1"]], f"http://wiki.test:{site.server_port}"
    await fetch(url, url, permission={}, approver=person)
    assert (person.asked, site.hits) == ([("network", "wiki.test")], ["/"])


async def test_a_denied_name_is_not_even_looked_up(site, fetch, names):
    assert (await fetch("http://x.test", permission={"webfetch": {"*x.test*": "deny"}})).outcome == "denied"


async def test_a_name_that_only_the_proxy_knows(site, fetch, names, monkeypatch):
    names["far.test"], site.pages["http://far.test/"] = [[]], (200, {}, b"By proxy")
    assert "was not found" in (await fetch("http://far.test")).output
    monkeypatch.setenv("http_proxy", site.url)
    assert (await fetch("http://far.test")).output == "By proxy"


PRIVATE = """localhost a.localhost LOCALHOST. 127.1 0x7f.0.0.1 2130706433 0177.0.0.1 １２７.０.０.１ 0 10.1.2.3
192.168.1.1 169.254.1.1 100.64.0.1 224.0.0.1 [::1] [::] [fe80::1] [fd00::1] [fec0::1] [::ffff:10.0.0.1] [::10.0.0.1]
172.16.0.1 [64:ff9b::10.0.0.1] [2002:a00:1::] 192.0.0.192 168.63.129.16 [64:ff9b:1::1]"""
PUBLIC = "example.com localhost.example.com 93.184.216.34 172.32.0.1 [2606:2800::1] [64:ff9b::93.184.216.34]"


def test_which_hosts_are_private():
    """Nothing is looked up, and nothing is connected to."""
    hosts = f"{PRIVATE} {PUBLIC}".split()
    assert [host for host in hosts if is_private(target_of(f"http://{host}/").host)] == PRIVATE.split()


@pytest.mark.parametrize(
    ("given", "url"),
    [
        (" Example.com ", "https://example.com/"),
        ("example.com/?next=http://b", "https://example.com/?next=http://b"),
        ("HTTPS://Example.com.:443/a/../b c?q=é#top", "https://example.com/b%20c?q=%C3%A9"),
        ("http://bücher.example:81//a/.well-known/%41", "http://xn--bcher-kva.example:81//a/.well-known/%41"),
        ("http://example.com/a//../../../b/.", "http://example.com/b/"),
    ],
)
def test_a_url_has_one_form(given, url):
    assert target_of(given).url == url


@pytest.mark.parametrize("url", ["", "ftp://a", "http://a@b", "http://a\\b", "http://a:x", "http://[", "http://%41"])
def test_a_url_that_could_be_read_two_ways_is_refused(url):
    with pytest.raises(ToolFailure, match="Give a URL like"):
        target_of(url)
