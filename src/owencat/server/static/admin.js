// The administrator's page. The secret is kept for this tab only.
import { $, make } from "./shared.js";

const EVERY_MS = 3000;
const DECIMALS = { score: 1, theta: 2, se: 2, minutes: 1, seconds: 1, mean_score: 2, mean_seconds: 1 };
const UNLISTED = ["lower", "upper", "score_se", "score_lower", "score_upper", "seed"];
const drawn = new Map();
let before, older, opened;
let turn = 0; // Counts refreshes, so that only the latest one draws its reply.

const say = (text) => ($("message").textContent = text);

async function call(path, query = {}, method = "GET") {
  const given = Object.entries(query).filter(([, value]) => value);
  const headers = { Authorization: `Bearer ${sessionStorage.getItem("owencat admin")}` };
  const reply = await fetch(`api/admin/${path}?${new URLSearchParams(given)}`, { method, headers });
  if (reply.status === 401) {
    signOut();
    throw new Error("That is not the admin secret.");
  }
  if (!reply.ok) throw new Error((await reply.json()).detail);
  return reply;
}

const ofTest = (path) => `tests/${encodeURIComponent($("test").value)}/${path}`;
const selection = () => ({
  version: $("version").value,
  without: $("without").value.trim(),
  new_keys: $("keys").value,
});
const read = async (...request) => (await call(...request)).json();

/** Wrap an event handler so that its errors are shown on the page. */
const telling = (task) => async (event) => {
  try {
    await task(event);
  } catch (error) {
    say(error instanceof TypeError ? "The server cannot be reached." : error.message);
  }
};

function cellText(name, value) {
  if (value == null) return "";
  if (name === "started") return new Date(value).toLocaleString();
  if (name === "exposure") return `${(100 * value).toFixed(1)}%`;
  if (typeof value === "boolean") return value ? "yes" : "no";
  return name in DECIMALS ? value.toFixed(DECIMALS[name]) : String(value);
}

/** Redraw a table only if it has changed, and keep the keyboard focus where it was. */
function drawTable(id, columns, rows) {
  const content = JSON.stringify([columns, rows]);
  if (drawn.get(id) === content) return;
  drawn.set(id, content);
  if (!rows.length) return $(id).replaceChildren(make("p", { className: "soft" }, "None."));
  const used = columns.filter((name) => rows.some((row) => row[name] != null));
  const numeric = used.filter((name) => rows.some((row) => typeof row[name] === "number"));
  const cell = (tag, name, child) => make(tag, { className: numeric.includes(name) ? "number" : "" }, child);
  const link = (person) =>
    make("button", { className: "link", value: person, onclick: telling(() => showPerson(person)) }, person);
  const line = (row) =>
    used.map((name) => cell("td", name, name === "id" ? link(row.id) : cellText(name, row[name])));
  const head = make("tr", {}, ...used.map((name) => cell("th", name, name.replace("_", " "))));
  const body = rows.map((row) => make("tr", {}, ...line(row)));
  const focused = $(id).contains(document.activeElement) && document.activeElement.value;
  $(id).replaceChildren(make("table", {}, make("thead", {}, head), make("tbody", {}, ...body)));
  [...$(id).querySelectorAll("button")].find((button) => button.value === focused)?.focus();
}

function offer(select, choices) {
  if (drawn.get(select) === JSON.stringify(choices)) return;
  drawn.set(select, JSON.stringify(choices));
  const chosen = select.value;
  select.replaceChildren(...choices.map(([value, text]) => new Option(text, value, false, value === chosen)));
}

async function refresh() {
  const own = ++turn;
  const tests = await read("tests");
  $("in").hidden = true;
  $("desk").hidden = $("out").hidden = false;
  document.querySelector("main").className = "wide";
  offer($("test"), tests.map(({ name, title }) => [name, title === name ? name : `${title} (${name})`]));
  const test = tests.find(({ name }) => name === $("test").value);
  offer($("version"), [["", "All"], ...test.versions.map((number) => [`${number}`, `${number}`])]);
  const cap = test.max_exposure ? ` Exposure is capped at ${cellText("exposure", test.max_exposure)}.` : "";
  const pilot = test.pilot ? ", a pilot with no ability score" : "";
  $("summary").textContent =
    `${test.started} started, ${test.finished} finished. ` +
    (test.served ? `New attempts get version ${test.version}${pilot}.${cap}` : "It is not being served now.");
  $("invitation").hidden = !(test.served && test.has_questions);
  const link = new URL(`./?test=${encodeURIComponent(test.name)}`, location).href;
  if ($("link").href !== link) $("link").href = $("link").textContent = link;
  $("marking").hidden = test.versions.length < 2;
  $("codes").hidden = !test.roster;
  const page = await read(ofTest("attempts"), { ...selection(), find: $("find").value, before });
  if (own !== turn) return;
  drawTable("attempts", page.columns.filter((name) => !UNLISTED.includes(name)), page.attempts);
  older = page.next;
  $("older").hidden = !older;
  $("newest").hidden = !before;
}

async function showItems() {
  const columns = ["item", "stem", "shown", "exposure", "mean_score", "mean_seconds"];
  drawTable("items", columns, await read(ofTest("items"), selection()));
}

async function showAll() {
  say("");
  before = undefined;
  await refresh();
  await showItems();
}

function drawPath(steps) {
  const known = steps.filter((step) => step.theta != null);
  $("path").hidden = known.length < 2;
  if (known.length < 2) return;
  const edge = (z) => known.map(({ theta, se }) => theta + z * se);
  const [low, high] = [Math.min(...edge(-2.1)), Math.max(...edge(2.1))];
  const points = (z) => edge(z).map((y, n) => `${n / (known.length - 1)},${(high - y) / (high - low)}`);
  const [band, line] = $("chart").children;
  band.setAttribute("points", [...points(1.96), ...points(-1.96).reverse()].join(" "));
  line.setAttribute("points", points(0).join(" "));
}

async function showPerson(id) {
  const person = await read(ofTest("person"), { id });
  opened = id;
  $("who").textContent = person.name ? `${person.name} (${id})` : id;
  drawPath(person.steps);
  drawTable("steps", ["step", "item", "stem", "given", "response", "theta", "se", "seconds"], person.steps);
  $("person").showModal();
}

async function erase() {
  if (!confirm(`Delete all the data of ${$("who").textContent} in this test? This cannot be undone.`)) return;
  $("person").close();
  await call(ofTest("person"), { id: opened }, "DELETE");
  await showAll();
}

async function download({ target }) {
  const [part, format] = [target.dataset.part, $("format").value];
  const file = await (await call(ofTest(`export/${part}`), { ...selection(), format })).blob();
  const href = URL.createObjectURL(file);
  make("a", { href, download: `${$("test").value}-${part}.${format}` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

function signOut() {
  sessionStorage.removeItem("owencat admin");
  $("in").hidden = false;
  $("desk").hidden = $("out").hidden = true;
  document.querySelector("main").className = "";
}

const turnTo = (place) => {
  before = place;
  return refresh();
};
const handlers = [
  ["in", "submit", (event) => {
    event.preventDefault();
    sessionStorage.setItem("owencat admin", $("secret").value.trim());
    $("secret").value = "";
    return showAll();
  }],
  ["out", "click", () => (signOut(), location.reload())],
  ["test", "change", () => (($("version").value = $("without").value = $("keys").value = ""), showAll())],
  ["version", "change", showAll],
  ["without", "change", showAll],
  ["keys", "change", showAll],
  ["find", "input", () => turnTo(undefined)],
  ["newest", "click", () => turnTo(undefined)],
  ["older", "click", () => turnTo(older)],
  ["recount", "click", showItems],
  ["close", "click", () => $("person").close()],
  ["erase", "click", erase],
];
for (const [id, event, task] of handlers) $(id).addEventListener(event, telling(task));
for (const button of document.querySelectorAll("[data-part]")) {
  button.addEventListener("click", telling(download));
}

async function watch() {
  if (!($("desk").hidden || document.hidden)) await telling(() => refresh().then(() => say("")))();
  setTimeout(watch, EVERY_MS);
}

if (sessionStorage.getItem("owencat admin")) telling(showAll)();
else signOut();
setTimeout(watch, EVERY_MS);
