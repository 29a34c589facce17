import { count, el, svg } from "./dom.js";

const WIDTH = 600;
const HEIGHT = 72;
const SHORTEST_SPAN = 30_000;

// rates turns a running total into records a second.
export function rates(samples) {
  return samples.slice(1).map((sample, i) => ({
    time: sample.time,
    value: ((sample.acked - samples[i].acked) * 1000) / Math.max(sample.time - samples[i].time, 1),
  }));
}

// chart leaves a gap where a value is not known.
export function chart(kind, title, headline, note, points) {
  const end = points.at(-1)?.time ?? 0;
  const span = Math.max(end - (points[0]?.time ?? 0), SHORTEST_SPAN);
  const peak = Math.max(0, ...points.map((point) => point.value ?? 0));
  const runs = [[]];
  for (const { time, value } of points) {
    if (value === null) runs.push([]);
    else runs.at(-1).push([WIDTH * (1 - (end - time) / span), HEIGHT - 1 - ((HEIGHT - 4) * value) / (peak || 1)]);
  }
  const shapes = runs.filter((run) => run.length > 1).flatMap((run) => [
    svg("polygon", { points: `${run[0][0]},${HEIGHT} ${run.join(" ")} ${run.at(-1)[0]},${HEIGHT}` }),
    svg("polyline", { points: run.join(" ") }),
  ]);
  const minutes = span >= 120_000 ? `${Math.round(span / 60_000)} min` : `${Math.round(span / 1000)} s`;
  return el("div", `card chart ${kind}`,
    el("h3", "", title),
    el("p", "figure", el("strong", "", headline), el("span", "", note)),
    svg("svg", { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, preserveAspectRatio: "none", role: "img", "aria-label": `${title} over the last ${minutes}` }, ...shapes),
    el("p", "axis", el("span", "", `${minutes} ago`), el("span", "", shapes.length ? `peak ${count(peak)}` : ""), el("span", "", "now")));
}
