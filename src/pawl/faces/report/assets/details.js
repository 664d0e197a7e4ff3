// Everything about one step or call.

const NAMES = {
  prompt: "Prompt",
  note: "Note",
  failure: "Failed request",
  compaction: "Compaction",
  switch: "Another model",
  stop: "Stop",
  undo: "Undo",
};
const DIFF_LINES = { "+": "added", "-": "removed", "@": "hunk" };

function details(item) {
  const { row, call, tokens, spans } = item;
  const took = (use) => spans.some((span) => span[0] === use) && duration(seconds(spans, use));
  const facts = {
    What: !item.sections.length || call || row.kind === "compaction" ? item.title : "",
    Outcome: call && [call.outcome, call.outcome === "ok" && call.remark].filter(Boolean).join(", "),
    Verdict: item.verdict && [el("b", item.verdict), el("div", item.why)],
    Undone: row.undone && "This turn was taken back. It was still paid for.",
    Subagent: row.session,
    Model: item.model,
    When: !call && date(row.time),
    Took: took("model") || took("tools"),
    [USES.person]: took("person"),
    [USES.retry]: took("retry"),
    Tokens: tokens && `${count(tokens.input)} in (${percent(tokens.cached, tokens.input)} cached), ${count(tokens.output)} out`,
    Window: item.context && item.window && `${percent(item.context, item.window)} of ${count(item.window)}`,
    Cost: tokens && (item.cost == null ? "No price is known for this model." : dollars(item.cost)),
  };
  const heading = call ? [call.name, el("small", ` in step ${row.label}`)] : (NAMES[row.kind] ?? `Step ${row.label}`);
  return el(
    "div",
    el("h2", heading),
    el("dl", Object.entries(facts).flatMap(([name, value]) => (value ? [el("dt", name), el("dd", value)] : []))),
    (call?.files ?? []).flatMap((file) => [el("h3", file.path, tally([file])), diff(file.patch)]),
    item.sections.flatMap(({ heading, text }) => [el("h3", heading), el("pre", text)]),
  );
}

function diff(patch) {
  const lines = patch.replace(/\n$/, "").split("\n");
  return el("pre", lines.map((line) => el(`div.${DIFF_LINES[line[0]] ?? ""}`, line)));
}
