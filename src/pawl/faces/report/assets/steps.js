// The list. Only the rows in view exist, and their bars are scaled to the time that those rows cover.

const ROW = 24;

class Steps {
  constructor(items, { onChoose, onView }) {
    Object.assign(this, { items, onChoose, onView, shown: items, chosen: null });
    this.list = byId("list");
    this.scale = el("span");
    const headings = (...names) => names.map((name) => el("span", name));
    byId("columns").append(...headings("Step", ""), this.scale, ...headings("Time", "In", "Cost", "Verdict"));
    this.list.onscroll = () => this.draw();
    new ResizeObserver(() => this.draw()).observe(this.list);
  }

  filter(words, mark) {
    const lowered = words.trim().toLowerCase();
    const fits = (item) => (!mark || item.mark === mark) && (!lowered || textOf(item).includes(lowered));
    this.shown = this.items.filter(fits);
    this.list.scrollTop = 0;
    this.reveal();
  }

  choose(item) {
    if (!item) return;
    this.chosen = item;
    this.onChoose(item);
    this.reveal();
  }

  move(by) {
    const at = this.shown.indexOf(this.chosen);
    this.choose(this.shown[Math.min(Math.max(at + by, 0), this.shown.length - 1)]);
  }

  /** Scrolls a row that is next to the view just into it, and one that is far away to the middle. */
  reveal() {
    byId("rows").style.height = `${this.shown.length * ROW}px`;
    const { scrollTop, clientHeight } = this.list;
    const top = this.shown.indexOf(this.chosen) * ROW;
    const nearest = Math.min(Math.max(scrollTop, top + ROW - clientHeight), top);
    if (top >= 0) this.list.scrollTop = Math.abs(nearest - scrollTop) > 2 * ROW ? top - clientHeight / 2 : nearest;
    this.draw();
  }

  draw() {
    const first = Math.floor(Math.max(this.list.scrollTop, 0) / ROW);
    const visible = this.shown.slice(first, first + Math.ceil(this.list.clientHeight / ROW) + 1);
    if (!visible.length) {
      this.scale.textContent = "";
      return byId("rows").replaceChildren(el("p.faint", this.items.length ? "Nothing matches." : "Nothing happened yet."));
    }
    const start = Math.min(...visible.map((item) => item.start));
    const end = Math.max(...visible.map((item) => item.end));
    const place = (moment) => (moment - start) / (end - start || 1);
    this.scale.textContent = `${duration(start)} to ${duration(end)}`;
    byId("rows").replaceChildren(...visible.map((item, at) => this.row(item, first + at, place)));
    this.list.setAttribute("aria-activedescendant", `item-${this.chosen?.index}`);
    this.onView({ start, end, first: visible[0].index, last: visible.at(-1).index });
  }

  row(item, position, place) {
    const { row, call, spans, tokens } = item;
    const tint = item.mark ?? (item.kind === "stop" ? "failed" : "");
    const bars = spans.map(([use, start, end]) => across(el(`i.${use}`), place(start), place(end)));
    const words = call
      ? [el("b", call.name), call.files.length ? tally(call.files) : [], call.title]
      : [item.title || el("span.faint", row.calls.map((call) => call.name).join(", ") || "(empty)")];
    const outcome = call && (call.outcome === "ok" ? call.remark : call.outcome);
    const node = el(
      `div.row.${call ? "call" : row.kind}.${row.undone ? "undone" : ""}.${row.depth ? "nested" : ""}`,
      el("span.faint", !call && row.label),
      el(`span.what.${tint}.${tint && "tinted"}`, item.mark && el("span", MARKS[item.mark][0]), ...words),
      el("span.track", bars),
      el("span", (call || item.model) && spans.length && duration(seconds(spans, call ? "tools" : "model"))),
      el("span", tokens && count(tokens.input)),
      el("span", tokens && dollars(item.cost)),
      el(`span.verdict.${tint}.${tint && "tinted"}`, outcome || item.verdict),
    );
    node.children[1].style.marginLeft = `${row.depth * 14}px`;
    Object.assign(node, { id: `item-${item.index}`, role: "option", ariaSelected: String(item === this.chosen) });
    node.onclick = () => this.choose(item);
    return styled(node, { top: `${position * ROW}px` });
  }
}

function textOf(item) {
  const files = (item.files ?? []).flatMap((file) => [file.path, file.patch]);
  const texts = [item.name, item.title, item.verdict, item.outcome, ...item.sections.map(({ text }) => text), ...files];
  return (item.text ??= texts.join("\n").toLowerCase());
}
