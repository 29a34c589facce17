import { el, patch } from "./dom.js";
import { stuck, subscription } from "./subscription.js";

const REFRESH_MS = 1000;
const TIMEOUT_MS = 10_000;

const link = document.getElementById("link");
const login = document.getElementById("login");
const main = document.getElementById("subscriptions");
let lastSeen;

async function get(path) {
  const token = sessionStorage.getItem("token");
  const reply = await fetch(path, { headers: token ? { Authorization: `Bearer ${token}` } : {}, signal: AbortSignal.timeout(TIMEOUT_MS) });
  login.hidden = reply.status !== 401;
  const body = await reply.json();
  if (!reply.ok) throw new Error(body.message);
  return body;
}

async function refresh() {
  try {
    const { subscriptions = [] } = await get("v1/subscriptions");
    const history = new Map(Object.entries(await get("page/history")));
    const fresh = el("main", "", subscriptions.map((sub) => subscription(sub, history.get(sub.name) ?? [])));
    fresh.id = main.id;
    patch(main, fresh);
    lastSeen = new Date();
    show("live", "live", subscriptions.some((sub) => stuck(sub).length > 0) ? "stuck · " : "");
  } catch (error) {
    // Old figures stay, dimmed: they must not pass for the present.
    show("stale", lastSeen ? `no answer since ${lastSeen.toLocaleTimeString()}: ${error.message}` : error.message, "no answer · ");
  }
  setTimeout(refresh, REFRESH_MS);
}

function show(state, text, titlePrefix) {
  document.body.className = state;
  document.title = `${titlePrefix}kafka-sidecar`;
  if (link.textContent !== text) link.textContent = text;
}

login.addEventListener("submit", (event) => {
  event.preventDefault();
  sessionStorage.setItem("token", document.getElementById("token").value.trim());
});

refresh();
