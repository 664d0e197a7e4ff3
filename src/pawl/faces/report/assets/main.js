// Unpacks the report, and joins the parts.

async function unpack(packed) {
  const letters = atob(packed);
  const bytes = new Uint8Array(letters.length);
  for (let at = 0; at < bytes.length; at++) bytes[at] = letters.charCodeAt(at);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

function showHeader(report, items) {
  document.title = `${report.title} · pawl`;
  const about = [date(report.started), report.models.join(", "), report.directory, report.id];
  byId("heading").replaceChildren(el("h1", report.title), el("p", about.filter(Boolean).join(" · ")));
  byId("heading").title = [report.title, ...about].join("\n");
  const { input, cached, output } = report.tokens;
  const number = (fits) => items.filter(fits).length.toLocaleString("en");
  const totals = {
    Ending: [el(report.ending === "done" ? "span.added" : "span.tinted.retry", report.ending)],
    Time: [duration(report.seconds)],
    Steps: [number((item) => item.kind === "step")],
    Calls: [number((item) => item.call)],
    "Tokens in": [count(input), el("small", ` ${percent(cached, input)} cached`)],
    Out: [count(output)],
    Cost: [dollars(report.cost), report.cost != null && report.unpriced.length && el("small", " and some unpriced")],
  };
  byId("totals").append(...Object.entries(totals).map(([name, value]) => el("div", el("dt", name), el("dd", value))));
  byId("theme").onclick = () => {
    const { style } = document.documentElement;
    const dark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
    style.colorScheme = dark ? "light" : "dark";
  };
}

/** Returns the function that clears them. */
function showFilters(items, steps) {
  let only = null;
  const buttons = new Map();
  const apply = (mark) => {
    only = mark;
    for (const [each, button] of buttons) button.ariaPressed = String(each === only);
    steps.filter(byId("search").value, only);
  };
  for (const [mark, [sign, name]] of Object.entries(MARKS)) {
    const number = items.filter((item) => item.mark === mark).length;
    if (!number) continue;
    const button = el("button", el(`span.tinted.${mark}`, sign), ` ${name} ${number}`);
    button.onclick = () => apply(only === mark ? null : mark);
    buttons.set(mark, byId("marks").appendChild(button));
  }
  byId("search").oninput = () => apply(only);
  return () => {
    byId("search").value = "";
    apply(null);
  };
}

function listenToKeys(steps, clearFilters) {
  const moves = { ArrowDown: 1, j: 1, ArrowUp: -1, k: -1, PageDown: 15, PageUp: -15, End: Infinity, Home: -Infinity };
  document.onkeydown = (event) => {
    const { key, target } = event;
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (key === "Escape") clearFilters();
    else if (target.id === "search" && !["ArrowDown", "ArrowUp"].includes(key)) return;
    else if (key === "/") byId("search").focus();
    else if (key in moves && (target.id !== "details" || key.length === 1)) steps.move(moves[key]);
    else return;
    event.preventDefault();
  };
}

const report = await unpack(byId("report").textContent);
const items = itemsOf(report);
const jump = (item) => {
  if (!steps.shown.includes(item)) clearFilters();
  steps.choose(item);
};
const charts = [timeline(report, items, jump), windowChart(items, jump), costChart(report, items, jump)];
const steps = new Steps(items, {
  onChoose(item) {
    byId("details").replaceChildren(details(item));
    byId("details").scrollTop = 0;
  },
  onView: (view) => charts.forEach((chart) => chart.follow(view)),
});
const clearFilters = showFilters(items, steps);
showHeader(report, items);
byId("charts").append(...charts.map((chart) => chart.node));
listenToKeys(steps, clearFilters);
steps.choose(items[0]);
