// The overview. Each chart gives its node, and `follow`, which shades the part that the list has in view.

const LANE = 14;

function svg(width, height, paths) {
  const make = (tag) => document.createElementNS("http://www.w3.org/2000/svg", tag);
  const node = make("svg");
  node.setAttribute("viewBox", `0 0 ${width || 1} ${height || 1}`);
  node.setAttribute("preserveAspectRatio", "none");
  for (const [classes, commands] of paths) {
    const path = node.appendChild(make("path"));
    path.setAttribute("class", classes);
    path.setAttribute("d", commands.join(""));
  }
  return node;
}

const box = (x, y, width, height) => `M${x} ${y}h${width}v${height}h${-width}z`;
const fractionAt = (event) => {
  const { left, width } = event.currentTarget.getBoundingClientRect();
  return Math.min(Math.max((event.clientX - left) / width, 0), 0.999999);
};

/** Time at work, with a lane for each use. Calls that ran at once share their lane, side by side. */
function timeline(report, items, choose) {
  const total = report.seconds || 1;
  const spans = items.flatMap((item) => item.spans.map(([use, start, end]) => ({ use, start, end, item })));
  const laneOf = ({ use, item }) =>
    use === "person" || use === "retry" ? "Waiting" : item.row.depth ? "Subagents" : USES[use];
  const groups = Map.groupBy(spans, laneOf);
  const lanes = ["Model", "Tools", "Subagents", "Waiting"].filter((lane) => groups.has(lane));
  const shapes = { model: [], tools: [], person: [], retry: [] };
  lanes.forEach((lane, number) => {
    for (const cluster of clusters(groups.get(lane))) {
      const height = (LANE - 3) / cluster.ends.length;
      for (const { use, start, end, track } of cluster.spans) {
        const top = number * LANE + 1.5 + track * height;
        const width = (1000 * (end - start)) / total;
        shapes[use].push(box((1000 * start) / total, top, width - Math.min(width / 5, 1.2), height - (height > 3)));
      }
    }
  });
  // An outline keeps a brief span in sight, but a crowd of outlines would hide how thickly the spans lie.
  const paths = Object.entries(shapes).map(([use, boxes]) => [boxes.length < 400 ? `outlined ${use}` : use, boxes]);
  const view = el("div.view");
  const plot = el("div.plot", styled(svg(1000, lanes.length * LANE, paths), { height: `${lanes.length * LANE}px` }), view);
  const flagged = new Set();
  for (const item of items.filter((item) => item.mark && !item.call)) {
    const place = `${item.mark} ${Math.round((150 * item.start) / total)}`;
    if (flagged.has(place)) continue;
    flagged.add(place);
    const flag = styled(el(`span.flag.${item.mark}`, MARKS[item.mark][0]), { left: `${(100 * item.start) / total}%` });
    flag.title = item.title || item.why || "";
    flag.onclick = (event) => (event.stopPropagation(), choose(item));
    plot.append(flag);
  }
  plot.onclick = (event) => {
    const moment = fractionAt(event) * total;
    const lane = lanes[Math.floor((event.clientY - plot.firstChild.getBoundingClientRect().top) / LANE)];
    const distance = (span) => Math.max(span.start - moment, moment - span.end, 0);
    const near = groups.get(lane) ?? spans;
    if (near.length) choose(near.reduce((best, span) => (distance(span) < distance(best) ? span : best)).item);
  };
  const keys = Object.keys(USES)
    .filter((use) => report.shares[use] > total / 200)
    .map((use) => el(`span.key.${use}`, `${USES[use]} ${duration(report.shares[use])} · ${percent(report.shares[use], total)}`));
  const axis = el("div.axis", [0, 1, 2, 3, 4].map((n) => el("span", n ? duration((report.seconds * n) / 4) : "0")));
  const names = el("div.names", lanes.map((lane) => el("div", lane)));
  return {
    node: el("figure", el("figcaption", el("b", "Time at work"), keys), el("div.lanes", names, plot, axis)),
    follow: ({ start, end }) => across(view, start / total, end / total),
  };
}

/** Groups spans that overlap, and gives each a track within its group. */
function clusters(spans) {
  const found = [];
  for (const span of spans.toSorted((a, b) => a.start - b.start)) {
    if (!found.at(-1)?.ends.some((end) => end > span.start)) found.push({ spans: [], ends: [] });
    const { spans: members, ends } = found.at(-1);
    const free = ends.findIndex((end) => end <= span.start);
    const track = free < 0 ? ends.length : free;
    ends[track] = span.end;
    members.push({ ...span, track });
  }
  return found;
}

/** One column for each of `points`. The caption reads out the one under the pointer. */
function overSteps({ title, summary, points, paths, read }, choose) {
  const [readout, view] = [el("span", summary), el("div.view")];
  const plot = el("div.plot", svg(points.length, 1, paths), view);
  const at = (event) => points[Math.floor(fractionAt(event) * points.length)];
  const name = (point) => (point.label ? `step ${point.label}` : "compaction");
  if (points.length) {
    plot.onmousemove = (event) => (readout.textContent = `${name(at(event))}: ${read(at(event))}`);
    plot.onmouseleave = () => (readout.textContent = summary);
    plot.onclick = (event) => choose(at(event));
  }
  const before = (index) => points.filter((point) => point.index < index).length / (points.length || 1);
  const axis = el("div.axis", [points[0], points.at(-1)].map((point) => point && el("span", name(point))));
  return {
    node: el("figure", el("figcaption", el("b", title), readout), plot, axis),
    follow: ({ first, last }) => across(view, before(first), before(last + 1)),
  };
}

const stairs = (heights) => heights.map((height, x) => `${x ? "V" : "M0 "}${1 - height}h1`);

function windowChart(items, choose) {
  const points = items.filter((item) => item.context && !item.row.depth);
  const peak = most(points.map((point) => point.context));
  const fills = points.map((point) => Math.min(point.context / (point.window || peak), 1));
  const read = (point) =>
    count(point.context) + (point.window ? ` of ${count(point.window)} tokens, ${percent(point.context, point.window)}` : " tokens");
  const compactions = items
    .filter((item) => item.mark === "compaction" && !item.row.depth)
    .map((item) => `M${points.filter((point) => point.index < item.index).length} 0v1`);
  const paths = points.length
    ? [
        ["rule other", [`M0 0H${points.length}`]],
        ["area model", [...stairs(fills), "V1H0z"]],
        ["line model", stairs(fills)],
        ["rule compaction", compactions],
      ]
    : [];
  const summary = peak ? `at most ${read(points.find((point) => point.context === peak))}` : "not reported";
  return overSteps({ title: "Window", summary, points, paths, read }, choose);
}

/** Tokens stand in for dollars where nothing was charged. */
function costChart(report, items, choose) {
  const points = items.filter((item) => item.tokens);
  const [title, amount, show] = report.cost
    ? ["Cost", (point) => point.cost ?? 0, dollars]
    : ["Tokens", (point) => point.tokens.input + point.tokens.output, count];
  const amounts = points.map(amount);
  const [top, total] = [most(amounts) || 1, sum(amounts) || 1];
  let spent = 0;
  const soFar = new Map(points.map((point) => [point, (spent += amount(point))]));
  const paths = [
    ["other", amounts.map((each, x) => box(x + 0.1, 1, points.length < 200 ? 0.8 : 1, -each / top))],
    ["line tools", points.map((point, x) => `${x ? "" : "M0 1"}L${x + 1} ${1 - soFar.get(point) / total}`)],
  ];
  const read = (point) => `${show(amount(point))}, and ${show(soFar.get(point))} so far`;
  const summary = points.length ? `each step, at most ${show(top)}, and the running total` : "not reported";
  return overSteps({ title, summary, points, paths, read }, choose);
}
