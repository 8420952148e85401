// Sends the question and follows the run. render.js draws the results.
import { showCost, showOutcome, showRounds, showSolutions } from "./render.js";

const $ = (id) => document.getElementById(id);
const KEY = "jh-graph-key"; // Kept for this tab only, and shared with the playground.
let drawings = {};
let running = null;

function reset() {
  const method = $("method").value;
  const svg = new DOMParser().parseFromString(drawings[method], "image/svg+xml").documentElement;
  $("drawing").replaceChildren(svg);
  const { x, y, width, height } = svg.getBBox(); // Without its margins, the labels are larger.
  svg.setAttribute("viewBox", [x - 4, y - 4, width + 8, height + 8].join(" "));
  $("playground").href = `jekyll-hyde/${method}/playground/`;
  for (const id of ["outcome", "solutions", "rounds", "cost"]) $(id).replaceChildren();
  $("error").hidden = true;
  $("progress").textContent = "Ready.";
}

const active = () => [...$("drawing").querySelectorAll(".active")].map((g) => g.dataset.node);

function light(node, state) {
  $("drawing").querySelector(`[data-node="${node}"]`).setAttribute("class", state);
  if (active().length) $("progress").textContent = `Running ${active().join(" and ")}…`;
}

function fail(message) {
  $("error").textContent = message;
  $("error").hidden = false;
}

async function* events(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let pending = "";
  for (let part = await reader.read(); !part.done; part = await reader.read()) {
    const blocks = (pending + part.value).split("\r\n\r\n");
    pending = blocks.pop();
    for (const block of blocks) {
      const found = /^event: (\w+)\r\ndata: (.*)$/s.exec(block); // Keep-alives don't match.
      if (found) yield [found[1], JSON.parse(found[2])];
    }
  }
}

async function send(signal) {
  const key = $("key").value.trim();
  const response = await fetch(`page/ask/${$("method").value}`, {
    method: "POST",
    signal,
    headers: { "Content-Type": "application/json", ...(key && { Authorization: `Bearer ${key}` }) },
    body: JSON.stringify({
      question: $("question").value,
      answer_format: $("format").value,
      persona: $("persona").value,
    }),
  });
  if (response.status === 401) {
    $("key-field").hidden = false;
    $("key").focus();
    throw new Error("The API key is wrong. Check it and ask again.");
  }
  if (!response.ok) {
    const body = await response.json().catch(() => null); // A proxy may answer in HTML.
    throw new Error(body?.error?.message ?? `The server answered ${response.status}.`);
  }
  if (key) sessionStorage.setItem(KEY, key);
  return response;
}

async function follow(response) {
  const solutions = new Map();
  let state = {};
  light("__start__", "done");
  for await (const [event, data] of events(response)) {
    if (event === "error") throw new Error(data.message);
    if (event === "end") return state;
    if (event === "state") state = data;
    else light(data.node, event === "started" ? "active" : "done");
    for (const solution of data.solutions ?? []) solutions.set(solution.solver, solution);
    showSolutions($("solutions"), [...solutions.values()], state);
    showRounds($("rounds"), state.rounds ?? []);
    showCost($("cost"), state.usage);
  }
  throw new Error("The connection closed before the answer came. Ask again.");
}

function setRunning(controller) {
  running = controller;
  const [shown, other] = running ? [$("stop"), $("ask")] : [$("ask"), $("stop")];
  const hadFocus = document.activeElement === other;
  shown.hidden = false;
  other.hidden = true;
  if (hadFocus) shown.focus();
  $("method").disabled = Boolean(running);
}

async function ask(event) {
  event.preventDefault();
  if (running) return;
  reset();
  $("intro").hidden = true;
  setRunning(new AbortController());
  const started = performance.now();
  try {
    showOutcome($("outcome"), await follow(await send(running.signal)));
    light("__end__", "done");
    $("progress").textContent = `Done in ${((performance.now() - started) / 1000).toFixed(1)} s.`;
  } catch (error) {
    const stopped = running.signal.aborted;
    for (const node of active()) light(node, stopped ? "" : "failed");
    $("progress").textContent = stopped ? "Stopped." : "Failed.";
    const offline = error instanceof TypeError;
    if (!stopped) fail(offline ? "The server can't be reached. Ask again." : error.message);
  } finally {
    setRunning(null);
  }
}

$("form").addEventListener("submit", ask);
$("method").addEventListener("change", reset);
$("stop").addEventListener("click", () => running?.abort());
document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") running?.abort();
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) $("ask").click();
});

try {
  const setup = await (await fetch("page/setup")).json();
  drawings = setup.drawings;
  $("method").replaceChildren(...Object.keys(drawings).map((name) => new Option(name)));
  $("key-field").hidden = !setup.needs_key;
  $("key").required = setup.needs_key;
  if (setup.needs_key) $("key").value = sessionStorage.getItem(KEY) ?? "";
  reset();
  $("ask").disabled = false;
} catch {
  fail("The server can't be reached. Reload the page.");
}
