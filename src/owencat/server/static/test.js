// The examinee's page. It keeps only the attempt's id: the server knows everything else.
import { digitsFor, drawProfile, figure, reported } from "./profile.js";
import { $, make, plural } from "./shared.js";

const PATIENCE_MS = 10_000;
const tabs = new BroadcastChannel("owencat");
let cover, state, deadline;
let busy = false;
let changes = 0; // Counts changes of state, so that a slow reply that is out of date is ignored.

const say = (text) => ($("message").textContent = text);
const pause = (ms) => new Promise((done) => setTimeout(done, ms));
const testPath = (name) => `api/tests/${encodeURIComponent(name)}`;

/** Every request is safe to repeat, so keep sending until the server has decided. */
async function patiently(url, options, read) {
  for (let tries = 0; ; tries++) {
    try {
      const reply = await fetch(url, options());
      if (reply.status < 500 && reply.status !== 429) {
        const result = { ok: reply.ok, status: reply.status, body: await read(reply) };
        if (tries) say("");
        return result;
      }
    } catch {
      // The connection failed, which the code below reports.
    }
    say("Reconnecting… Keep this page open, and nothing will be lost.");
    await pause(Math.min(300 * 2 ** tries, 4000) * (0.5 + Math.random()));
  }
}

function call(url, body) {
  const headers = { "Content-Type": "application/json" };
  const post = body && { method: "POST", headers, body: JSON.stringify(body) };
  const options = () => ({ ...post, signal: AbortSignal.timeout(PATIENCE_MS) });
  return patiently(url, options, (reply) => reply.json());
}

/**
 * An open attempt outlives the tab. A finished one does not, so that the next person at a shared
 * computer never sees its score. Where the browser forbids storage, the address holds the id.
 */
function remember(id, finished = false) {
  const key = `owencat ${cover.name}`;
  let fragment = "";
  try {
    sessionStorage.setItem(key, id);
    if (!finished) localStorage.setItem(key, id);
    else if (localStorage.getItem(key) === id) localStorage.removeItem(key);
  } catch {
    fragment = `#${id}`;
  }
  history.replaceState(null, "", `?test=${encodeURIComponent(cover.name)}${fragment}`);
}

function remembered() {
  const key = `owencat ${cover.name}`;
  try {
    return location.hash.slice(1) || sessionStorage.getItem(key) || localStorage.getItem(key);
  } catch {
    return "";
  }
}

function showOnly(id) {
  for (const part of ["welcome", "question", "end"]) $(part).hidden = part !== id;
  $("holder").hidden = id === "welcome" || (id === "question" && !state.name);
}

/**
 * The server has sanitised the HTML, and the page's policy lets none of it run. The policy also
 * blocks style attributes, so the colours and boxes of maths are set from here.
 */
function rendered(html) {
  const words = make("div", { innerHTML: html.replace(/(<[^<>]*) style="/g, '$1 data-style="') });
  for (const part of words.querySelectorAll("[data-style]")) {
    part.style.cssText = part.getAttribute("data-style");
  }
  return words;
}

function fill(element, text, { html, media = [] }) {
  const words = html ? rendered(html) : make("div", { className: "plain" }, text);
  element.replaceChildren(words, ...media.map(player));
  element.lang = cover.language;
  return element;
}

function player({ url, type, description }) {
  const element =
    type === "image"
      ? make("img", { alt: description || "Image" })
      : make("audio", { controls: true, ariaLabel: description || "Recording" });
  const source = url.slice(1);
  if (type === "image") {
    let tries = 0;
    element.onerror = async () => {
      await pause(1000 * ++tries);
      if (element.isConnected) element.src = `${source}?try=${tries}`;
    };
    element.src = source;
  } else {
    // Fetch the whole recording, so that every browser can replay it and seek in it.
    const loading = patiently(source, () => ({}), (reply) => reply.blob());
    loading.then(({ body }) => (element.src = URL.createObjectURL(body)));
  }
  return element;
}

function showWelcome() {
  state = deadline = undefined;
  const { most_items: most, minutes, entry, instructions } = cover;
  fill($("instructions"), instructions.text, instructions);
  $("terms").textContent =
    `${cover.fixed_length ? "" : "Up to "}${plural(most, "question")}` +
    `${minutes ? `, in ${plural(minutes, "minute")}` : ""}. You cannot go back to a question.`;
  $("entry").hidden = entry === "open";
  $("asked").textContent = entry === "code" ? "Your entry code" : "Your name";
  Object.assign($("who"), { required: entry !== "open", value: "" });
  showOnly("welcome");
}

function showQuestion({ item, answered, most_items: most, fixed_length: exact }) {
  for (const audio of document.querySelectorAll("audio")) URL.revokeObjectURL(audio.src);
  $("number").textContent = `Question ${answered + 1} of ${exact ? "" : "at most "}${most}`;
  Object.assign($("progress"), { max: most, value: answered });
  $("context").hidden = !item.context;
  fill($("context"), item.context?.text ?? "", item.context ?? {});
  fill($("stem"), item.stem, item);
  const options = item.options.map((option) =>
    make(
      "label",
      { className: "option", dir: "auto" },
      make("input", { type: "radio", name: "answer", value: option.id }),
      fill(make("div", { className: "content" }), option.text, option),
    ),
  );
  $("options").replaceChildren(...options);
  $("options").hidden = !options.length;
  $("typing").hidden = options.length > 0;
  $("typed").value = "";
  showOnly("question");
  scrollTo(0, 0);
  $("number").focus();
}

function showEnd({ result, answered, timed_out: late }) {
  let [score, interval] = ["", ""];
  const several = Boolean(result?.items && result.dimensions);
  $("profile").hidden = !several;
  if (several) {
    drawProfile($("profile"), result, "Overall");
    interval = result.theta ? "Each bar shows where your level is likely to be (95% interval)." : "";
  } else if (result?.possible) {
    score = `${result.points} of ${result.possible}`;
  } else if (result?.items && result.theta != null) {
    const [value, low, high] = reported(result);
    const [middle, from, to] = [value, low, high].map((number) => figure(number, digitsFor(high - low)));
    score = middle;
    interval = `Your level is likely to be between ${from} and ${to} (95% interval).`;
  }
  const scores = several ? ". Your scores:" : score && ". Your score:";
  $("ended").textContent = `${late ? "Time is up" : "Finished"}${scores}`;
  $("score").textContent = score;
  $("band").textContent = score && [result.band, result.decision].filter(Boolean).join(" · ");
  $("interval").textContent = interval;
  $("saved").textContent = `${plural(answered, "answer")} saved. You can close this page.`;
  showOnly("end");
  $("ended").focus();
}

function show(next) {
  const moved = next.id !== state?.id || next.item?.id !== state.item?.id;
  state = next;
  remember(next.id, next.finished);
  changes++;
  // The server decides when time is up. The page only counts down, on a clock that cannot be set.
  deadline = next.seconds_left == null ? undefined : performance.now() + 1000 * next.seconds_left;
  $("name").textContent = next.name ? `Answering as ${next.name}.` : "";
  if (moved) (next.finished ? showEnd : showQuestion)(next);
  showClock();
}

function showClock() {
  const left = Math.max(Math.ceil((deadline - performance.now()) / 1000), 0);
  const time = `${Math.floor(left / 60)}:${String(left % 60).padStart(2, "0")} left`;
  $("clock").textContent = deadline ? time : "";
  $("clock").classList.toggle("alarm", left <= 60);
  const warning = left <= 60 ? "Under a minute is left." : "";
  if ($("warning").textContent !== warning) $("warning").textContent = warning;
  return left;
}

async function look(id) {
  const before = changes;
  const { ok, body } = await call(`api/attempts/${encodeURIComponent(id)}`);
  if (before !== changes) return;
  if (ok) return show(body);
  remember("");
  showWelcome();
}

/** Run one action at a time, however often a button is pressed. */
async function alone(task) {
  if (busy) return;
  document.body.ariaBusy = busy = true;
  try {
    await task();
  } finally {
    document.body.ariaBusy = busy = false;
  }
}

async function start() {
  say("");
  const entry = cover.entry === "open" ? {} : { [cover.entry]: $("who").value };
  const { ok, body } = await call(`${testPath(cover.name)}/attempts`, entry);
  if (!ok) return say(body.detail);
  show(body);
}

async function answer() {
  const { id, item } = state;
  const chosen = $("options").querySelector(":checked")?.value;
  const answer = item.options.length ? chosen : $("typed").value.trim();
  if (!answer) return say(item.options.length ? "Choose an answer first." : "Type an answer first.");
  say("");
  const { ok, status, body } = await call(`api/attempts/${id}/answers`, { item: item.id, answer });
  if (ok) {
    show(body);
    tabs.postMessage(id);
  } else if (status === 409 || status === 404) {
    await look(id);
    if (status === 404) say(body.detail);
    else if (!state?.timed_out) say("That question was answered in another window already.");
  } else {
    say(body.detail);
  }
}

function catchUp() {
  if (state && !state.finished && !busy) look(state.id);
}

for (const [form, task] of [["welcome", start], ["question", answer]]) {
  $(form).addEventListener("submit", (event) => {
    event.preventDefault();
    alone(task);
  });
}
$("leave").addEventListener("click", () => {
  if (busy || !(state.finished || confirm(`Leave ${state.name}'s test unfinished?`))) return;
  changes++;
  remember("");
  say("");
  showWelcome();
});
tabs.addEventListener("message", ({ data }) => data === state?.id && catchUp());
document.addEventListener("visibilitychange", () => document.hidden || catchUp());
setInterval(() => showClock() === 0 && alone(() => look(state.id)), 500);

async function open() {
  const name = new URLSearchParams(location.search).get("test");
  const { ok, body } = await call(name ? testPath(name) : "api/tests");
  if (!ok) return say(body.detail);
  const covers = [body].flat().filter((test) => test.entry !== "key");
  if (!covers.length) return say("There is nothing to take in a browser here.");
  if (covers.length > 1) {
    const link = (test) => make("a", { href: `?test=${encodeURIComponent(test.name)}` }, test.title);
    $("title").textContent = "Choose a test";
    $("tests").append(...covers.map((test) => make("li", {}, link(test))));
    $("tests").hidden = false;
    return;
  }
  [cover] = covers;
  document.title = $("title").textContent = cover.title;
  const id = remembered();
  if (id) await look(id);
  else showWelcome();
}

open();
