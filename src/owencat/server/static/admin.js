// The administrator's page. The secret is kept for this tab only.
import { drawProfile } from "./profile.js";
import { $, make } from "./shared.js";

const EVERY_MS = 3000;
const DECIMALS = {
  ...{ score: 1, score_se: 1, theta: 2, se: 2, minutes: 1, seconds: 1, mean_score: 2, mean_seconds: 1 },
  ...{ sd_score: 2, mean_theta: 2, sd_theta: 2, mean_se: 2, mean_items: 1, mean_points: 1 },
};
const SUMMARY = [
  ...["ability", "people", "mean_score", "sd_score", "mean_theta", "sd_theta"],
  ...["mean_se", "mean_items", "mean_points"],
];
const UNLISTED = ["lower", "upper", "score_se", "score_lower", "score_upper", "seed"];
const OF_ABILITY = [...UNLISTED, "score", "theta", "se", "band", "flag", "items", "points", "possible"];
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
  if (name.startsWith("p_")) return value.toFixed(3);
  if (typeof value === "boolean") return value ? "yes" : "no";
  return name in DECIMALS ? value.toFixed(DECIMALS[name]) : String(value);
}

/** One ability's columns of a row, as a single cell. */
function abilityCell(ability, row) {
  const own = (name) => row[`${name}_${ability}`];
  if (own("possible")) return `${own("points")} of ${own("possible")}`;
  if (own("theta") == null) return "";
  const figures = own("score") == null ? ["theta", "se"] : ["score", "score_se"];
  const notes = [own("band"), own("flag")].filter(Boolean).join(" · ");
  const score = figures.map((name) => cellText(name, own(name))).join(" ± ");
  return make("div", {}, score, make("div", { className: "soft", dir: "auto" }, notes));
}

/**
 * Redraw a table only if it has changed, and keep the keyboard focus where it was. Any abilities
 * come after the id and the name.
 */
function drawTable(id, names, rows, abilities = []) {
  const content = JSON.stringify([names, rows, abilities]);
  if (drawn.get(id) === content) return;
  drawn.set(id, content);
  if (!rows.length) return $(id).replaceChildren(make("p", { className: "soft" }, "None."));
  const link = (person) =>
    make("button", { className: "link", value: person, onclick: telling(() => showPerson(person)) }, person);
  const used = names.filter((name) => rows.some((row) => row[name] != null));
  const columns = used.map((name) => ({
    heading: name.replace("_", " "),
    className: rows.some((row) => typeof row[name] === "number") ? "number" : "",
    of: (row) => (name === "id" ? link(row.id) : cellText(name, row[name])),
  }));
  const measures = abilities.map((name) => ({
    heading: name,
    className: "number",
    of: (row) => abilityCell(name, row),
  }));
  columns.splice(used.includes("name") ? 2 : 1, 0, ...measures);
  const head = make("tr", {}, ...columns.map(({ heading, className }) => make("th", { className }, heading)));
  const line = (row) => columns.map(({ of, className }) => make("td", { className }, of(row)));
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

const titleOf = ({ name, title }) => (title === name ? name : `${title} (${name})`);

/** The other tests that could be earlier sittings of this one. Only the administrator knows which are. */
function offerSittings(test, tests) {
  const abilities = ({ dimensions }) => (dimensions.length ? dimensions : [""]);
  const alike = (other) => abilities(other).some((name) => abilities(test).includes(name));
  const others = tests.filter((other) => other !== test && !other.pilot && other.finished && alike(other));
  const content = JSON.stringify([test.name, others.map(titleOf)]);
  if (drawn.get("earlier") === content) return;
  drawn.set("earlier", content);
  const ticked = earlierTests();
  const box = ({ name }) => make("input", { type: "checkbox", value: name, checked: ticked.includes(name) });
  $("earlier").replaceChildren(...others.map((other) => make("label", {}, box(other), titleOf(other))));
  $("sittings").hidden = !others.length;
}

const earlierTests = () => [...$("earlier").querySelectorAll(":checked")].map(({ value }) => value);

async function refresh() {
  const own = ++turn;
  const tests = await read("tests");
  $("in").hidden = true;
  $("desk").hidden = $("out").hidden = false;
  document.querySelector("main").className = "wide";
  offer($("test"), tests.map((test) => [test.name, titleOf(test)]));
  const test = tests.find(({ name }) => name === $("test").value);
  offer($("version"), [["", "All"], ...test.versions.map((number) => [`${number}`, `${number}`])]);
  const cap = test.max_exposure ? ` Exposure is capped at ${cellText("exposure", test.max_exposure)}.` : "";
  const pilot = test.pilot ? ", a pilot with no ability score" : "";
  const abilities = test.dimensions.length ? ` It measures ${test.dimensions.join(", ")}.` : "";
  $("summary").textContent =
    `${test.started} started, ${test.finished} finished. ` +
    (test.served ? `New attempts get version ${test.version}${pilot}.${cap}` : "It is not being served now.") +
    abilities;
  $("invitation").hidden = !(test.served && test.has_questions);
  const link = new URL(`./?test=${encodeURIComponent(test.name)}`, location).href;
  if ($("link").href !== link) $("link").href = $("link").textContent = link;
  $("marking").hidden = test.versions.length < 2;
  $("codes").hidden = !test.roster;
  $("reporting").hidden = $("report").hidden = test.pilot;
  offerSittings(test, tests);
  const page = await read(ofTest("attempts"), { ...selection(), find: $("find").value, before });
  if (own !== turn) return;
  const merged = page.abilities.flatMap((ability) => OF_ABILITY.map((name) => `${name}_${ability}`));
  const unlisted = new Set([...UNLISTED, ...merged]);
  drawTable("attempts", page.columns.filter((name) => !unlisted.has(name)), page.attempts, page.abilities);
  $("key").hidden = !merged.some((name) => name.startsWith("theta_") && page.columns.includes(name));
  older = page.next;
  $("older").hidden = !older;
  $("newest").hidden = !before;
}

async function showItems() {
  const columns = ["item", "dimension", "stem", "shown", "exposure", "mean_score", "mean_seconds"];
  drawTable("items", columns, await read(ofTest("items"), selection()));
}

async function showAbilities() {
  const rows = await read(ofTest("abilities"), selection());
  $("measured").hidden = !rows.length;
  drawTable("abilities", SUMMARY, rows);
}

async function showAll() {
  say("");
  before = undefined;
  await refresh();
  await showAbilities();
  await showItems();
}

/** A chart for each path of thetas and SEs. They share their axes, so that they can be compared. */
function drawPaths(paths, legend) {
  const steps = ({ theta, se }) => theta.map((y, n) => ({ n, y, se: se[n] })).filter(({ y }) => y != null);
  const known = paths.filter((path) => steps(path).length > 1);
  const all = known.flatMap(steps);
  const low = all.reduce((least, { y, se }) => Math.min(least, y - 2.1 * se), Infinity);
  const high = all.reduce((most, { y, se }) => Math.max(most, y + 2.1 * se), -Infinity);
  const charts = known.map((path) => {
    const chart = $("chart").content.firstElementChild.cloneNode(true);
    const [caption, picture] = chart.children;
    const [band, line] = picture.children;
    const points = (z) =>
      steps(path).map(({ n, y, se }) => `${n / (path.theta.length - 1)},${(high - y - z * se) / (high - low)}`);
    band.setAttribute("points", [...points(1.96), ...points(-1.96).reverse()].join(" "));
    line.setAttribute("points", points(0).join(" "));
    caption.textContent = path.ability ?? "";
    picture.ariaLabel = path.ability ? `${path.ability}: theta, step by step` : legend;
    return chart;
  });
  $("path").hidden = !charts.length;
  $("legend").textContent = legend;
  $("charts").replaceChildren(...charts);
}

async function showPerson(id) {
  const person = await read(ofTest("person"), { id });
  opened = id;
  $("who").textContent = person.name ? `${person.name} (${id})` : id;
  const { profile, paths, steps } = person;
  $("profile").hidden = !profile?.items;
  if (profile?.items) drawProfile($("profile"), profile, "composite");
  if (paths) {
    drawPaths(paths, "Each ability's theta and its 95% interval, after each step of the test");
  } else {
    const running = { theta: steps.map((step) => step.theta), se: steps.map((step) => step.se) };
    drawPaths([running], "The running estimate and its 95% interval, step by step");
  }
  drawTable("steps", ["step", "item", "dimension", "stem", "given", "response", "theta", "se", "seconds"], steps);
  $("person").showModal();
}

async function erase() {
  if (!confirm(`Delete all the data of ${$("who").textContent} in this test? This cannot be undone.`)) return;
  $("person").close();
  await call(ofTest("person"), { id: opened }, "DELETE");
  await showAll();
}

async function save(path, query, name) {
  const download = `${$("test").value}-${name}.${query.format}`;
  const href = URL.createObjectURL(await (await call(ofTest(path), { ...selection(), ...query })).blob());
  make("a", { href, download }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

function download({ target }) {
  const { part } = target.dataset;
  return save(`export/${part}`, { format: $("format").value }, part);
}

const saveReports = (format, id) =>
  save("reports", { format, id, earlier: earlierTests().join() }, id ? `report-${id}` : "reports");

/** The dialog would hide any message, so it closes if there is one. */
const savePerson = () =>
  saveReports("html", opened).catch((error) => {
    $("person").close();
    throw error;
  });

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
  ["test", "change", () => {
    $("version").value = $("without").value = $("keys").value = "";
    $("earlier").replaceChildren();
    return showAll();
  }],
  ["version", "change", showAll],
  ["without", "change", showAll],
  ["keys", "change", showAll],
  ["find", "input", () => turnTo(undefined)],
  ["newest", "click", () => turnTo(undefined)],
  ["older", "click", () => turnTo(older)],
  ["resum", "click", showAbilities],
  ["recount", "click", showItems],
  ["close", "click", () => $("person").close()],
  ["print", "click", () => saveReports("html")],
  ["send", "click", () => saveReports("zip")],
  ["report", "click", savePerson],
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
