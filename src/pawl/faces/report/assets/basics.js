// What every part of the page uses. A session's text only ever becomes a text node.

const USES = { model: "Model", tools: "Tools", person: "Waiting for you", retry: "Waiting to retry", other: "Other" };
const MARKS = {
  retry: ["↻", "Failed requests"],
  loop: ["∞", "Loops"],
  compaction: ["◆", "Compactions"],
  interrupt: ["■", "Interrupts"],
  failed: ["✕", "Failed calls"],
};

const byId = (id) => document.getElementById(id);
const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);
const most = (numbers) => numbers.reduce((top, number) => Math.max(top, number), 0);
const percent = (part, whole) => `${whole ? Math.round((100 * part) / whole) : 0}%`;
const seconds = (spans, use) => sum(spans.filter((span) => span[0] === use).map(([, start, end]) => end - start));
const dollars = (amount) => (amount == null ? "?" : `$${amount.toFixed(amount >= 1 || !amount ? 2 : 4)}`);
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });
const count = (number) => compact.format(number).replace("K", "k");
const date = (time) => new Date(time * 1000).toLocaleString([], { dateStyle: "medium", timeStyle: "medium" });

function duration(length) {
  if (length < 0.9995) return `${Math.round(length * 1000)} ms`;
  if (length < 59.95) return `${length.toFixed(1)} s`;
  const minutes = Math.floor(Math.round(length) / 60);
  const two = (number) => String(number % 60).padStart(2, "0");
  return minutes < 60 ? `${minutes}m ${two(Math.round(length))}s` : `${Math.floor(minutes / 60)}h ${two(minutes)}m`;
}

/** `el("p.faint", "text")`. Children that are falsy are left out. */
function el(name, ...children) {
  const [tag, ...classes] = name.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes.filter(Boolean));
  for (const child of children.flat()) if (child) node.append(child);
  return node;
}

function styled(node, style) {
  Object.assign(node.style, style);
  return node;
}

/** Sets a node across a stretch of its parent, given in fractions of the parent's width. */
const across = (node, from, to) => styled(node, { left: `${100 * from}%`, width: `${100 * (to - from)}%` });

const tally = (files) => [
  el("span.added", `+${sum(files.map((file) => file.additions))}`),
  el("span.removed", `−${sum(files.map((file) => file.deletions))}`),
];

/** The lines of the list: each row of the report, then its calls. */
function itemsOf(report) {
  const items = [];
  for (const told of report.rows) {
    const row = { depth: 0, spans: [], calls: [], sections: [], ...told };
    const add = (part, call, mark) => {
      const start = part.spans[0]?.[1] ?? row.spans[0]?.[2] ?? row.at;
      const end = Math.max(start, ...part.spans.map((span) => span[2]));
      items.push({ ...part, row, call, mark, start, end, index: items.length });
    };
    add(row, null, row.mark);
    for (const call of row.calls) add(call, call, ["ok", "unfinished"].includes(call.outcome) ? null : "failed");
  }
  return items;
}
