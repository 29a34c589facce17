import { count, duration, el, pill, printable, stateName, svg, tone, UNKNOWN } from "./dom.js";

// Past this many, the partitions are shown as tiles and not as rows.
const MOST_ROWS = 24;
// A few records in flight must show beside a million that are done.
const THINNEST = 1.5;

export const nameOf = (p) => `${printable(p.topic)}/${p.partition}`;

function bar(p) {
  const drawing = svg("svg", { class: "bar", viewBox: "0 0 100 1", preserveAspectRatio: "none", role: "img" });
  if (p.lag === undefined) {
    drawing.setAttribute("aria-label", "position unknown");
    return drawing;
  }
  const lag = Number(p.lag);
  const parts = {
    done: Math.max(Number(p.logEnd) - lag - Number(p.logStart ?? 0), 0),
    flight: p.inFlight,
    waiting: Math.max(lag - p.inFlight, 0),
  };
  drawing.setAttribute("aria-label", `${parts.done} done, ${parts.flight} in flight, ${parts.waiting} waiting`);
  const total = parts.done + parts.flight + parts.waiting;
  const shares = Object.entries(parts).filter(([, n]) => n > 0).map(([kind, n]) => [kind, Math.max((100 * n) / total, THINNEST)]);
  const scale = 100 / shares.reduce((sum, [, share]) => sum + share, 0);
  let x = 0;
  for (const [kind, share] of shares) {
    drawing.append(svg("rect", { class: kind, x, width: share * scale, height: 1 }));
    x += share * scale;
  }
  return drawing;
}

function cell(text) {
  return el("td", text === UNKNOWN ? "number dim" : "number", text);
}

function rows(partitions) {
  const numbers = ["Committed", "Log end", "In flight", "Lag", "Time lag"];
  return el("div", "scroll", el("table", "",
    el("thead", "", el("tr", "", el("th", "", "Partition"), el("th", "", "State"), el("th", "wide", "Log"),
      numbers.map((title) => el("th", "number", title)))),
    el("tbody", "", partitions.map((p) => el("tr", "partition",
      el("td", "name", nameOf(p)),
      el("td", "", pill(p.state)),
      el("td", "wide", bar(p), p.reason && tone(p.state) !== "bad" ? el("small", "", printable(p.reason)) : ""),
      [count(p.committed), count(p.logEnd), count(p.inFlight), count(p.lag), duration(p.timeLagSeconds)].map(cell))))));
}

function tile(p) {
  const node = el("div", `partition tile ${tone(p.state)}`,
    el("b", "", String(p.partition)), el("span", "", p.lag === undefined ? "?" : count(p.lag)), bar(p));
  node.title = `${nameOf(p)}: ${stateName(p.state)}, lag ${count(p.lag)}, ${p.inFlight} in flight\n${printable(p.reason)}`.trim();
  return node;
}

function tiles(partitions) {
  return [...new Set(partitions.map((p) => p.topic))].flatMap((topic) => [
    el("h4", "", printable(topic), el("span", "dim", " · partition and lag")),
    el("div", "tiles", partitions.filter((p) => p.topic === topic).map(tile)),
  ]);
}

export function partitionsCard(partitions) {
  const legend = el("p", "legend", el("span", "done", "done"), el("span", "flight", "in flight"), el("span", "waiting", "waiting"));
  let body = el("p", "dim", "This sidecar reads no partition now.");
  if (partitions.length > 0) body = partitions.length > MOST_ROWS ? tiles(partitions) : rows(partitions);
  return el("div", "card", el("div", "head", el("h3", "", `Partitions (${partitions.length})`), legend), body);
}
