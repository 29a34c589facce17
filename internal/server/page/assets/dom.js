// Reasons and errors quote the app and its records. They reach the page only
// through these helpers, as text nodes.

export function el(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children.flat().filter((child) => child !== null && child !== undefined && child !== ""));
  return node;
}

export function svg(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

// patch changes only what differs, so that selected text and tooltips survive a refresh.
export function patch(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (old.nodeType !== Node.ELEMENT_NODE || !old.cloneNode().isEqualNode(fresh.cloneNode())) {
    old.replaceWith(fresh);
    return;
  }
  const [have, want] = [[...old.childNodes], [...fresh.childNodes]];
  want.forEach((child, i) => (have[i] ? patch(have[i], child) : old.append(child)));
  have.slice(want.length).forEach((child) => child.remove());
}

// printable spells out control characters and direction marks.
export function printable(text = "") {
  return text.replace(/[\p{Cc}\p{Cf}]/gu, (c) => (c === "\n" ? "\\n" : `\\u${c.codePointAt(0).toString(16).padStart(4, "0")}`));
}

export const UNKNOWN = "unknown";

// count takes 64-bit numbers as the API sends them, in strings.
export function count(value) {
  if (value === undefined || value === null) return UNKNOWN;
  return (typeof value === "string" ? BigInt(value) : value).toLocaleString("en", { maximumFractionDigits: value < 10 ? 1 : 0 });
}

export function duration(seconds) {
  if (seconds === undefined) return UNKNOWN;
  if (seconds < 10) return `${Number(seconds.toFixed(1))} s`;
  if (seconds < 120) return `${Math.round(seconds)} s`;
  if (seconds < 7200) return `${Math.round(seconds / 60)} min`;
  if (seconds < 172800) return `${Math.round(seconds / 3600)} h`;
  return `${Math.round(seconds / 86400)} days`;
}

export function stateName(state = "") {
  return state.replace("STATE_", "").toLowerCase().replaceAll("_", " ");
}

const TONES = {
  consuming: "good", flowing: "good", idle: "calm", blocked: "bad", held: "bad",
};

export function tone(state) {
  return TONES[stateName(state)] ?? "warn";
}

export function pill(state) {
  return el("span", `pill ${tone(state)}`, stateName(state));
}
