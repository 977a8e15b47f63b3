// The page polls the coordinator, so a browser that stalls does not slow the run.

import { Controls } from "./controls.js";
import { byId, fill, make, setText, setTexts } from "./elements.js";
import { AgentTable } from "./table.js";

const PERIOD_MS = 1000;
// The browser may share its cores with a run that could use them all. Drawing then gets this share
// of the time: half of it for the heat map, and half for the other charts.
const DRAWING_SHARE = 0.02;
const LONGEST_WAIT_MS = 10000;

const query = { sort: "id", descending: false, find: "", recent: false, peaks: false, agent: null };
const plots = new Map();
let config;

const controls = new Controls(refreshAll);
const table = new AgentTable(byId("agents"), {
  onSort: (sort, descending) => change({ sort, descending }),
  onSelect: (agent) => change({ agent: agent === query.agent ? null : agent }),
});

byId("span").onchange = ({ target }) => change({ recent: target.value });
byId("peaks").onchange = ({ target }) => change({ peaks: target.value });
byId("find").oninput = ({ target }) => change({ find: target.value });
byId("agent-close").onclick = () => {
  byId("agents").querySelector("tbody button")?.focus({ preventScroll: true });
  change({ agent: null });
};
document.addEventListener("visibilitychange", refreshAll);

const onScreen = new Set();
const observer = new IntersectionObserver((entries) => {
  for (const { target, isIntersecting } of entries) {
    onScreen[isIntersecting ? "add" : "delete"](target.dataset.chart);
  }
  if (entries.some(({ isIntersecting }) => isIntersecting)) wake();
});
const places = new Map();
function addPlace(element) {
  places.set(element.dataset.chart, element);
  element.dataset.absent = "Loading…";
  observer.observe(element);
}
document.querySelectorAll("[data-chart]").forEach(addPlace);

// For each chart, when it is next due and what it last showed.
const due = new Map();
const shown = new Map();
let endSleep = () => {};
let woken = false;
let fullRefreshes = 0;
let cpuBound = false;

function wake() {
  woken = true;
  endSleep();
}

/** Redraw all charts now, and once more when the stored run includes the change. */
function refreshAll() {
  fullRefreshes = 2;
  wake();
}

function change(changes) {
  Object.assign(query, changes);
  refreshAll();
}

function showTiles(section, tiles) {
  const create = () => make("div", {}, make("dt"), make("dd"), make("dd", { className: "note" }));
  fill(section.firstElementChild, tiles, create, setTexts);
}

function showAgent(agent) {
  const opened = agent && byId("agent").hidden;
  byId("agent").hidden = !agent;
  if (!agent) return;
  if (opened) byId("agent").scrollIntoView({ block: "nearest" });
  setText(byId("agent-name"), agent.heading);
  fill(byId("links"), agent.links, () => make("div", {}, make("dt"), make("dd")), setTexts);
}

function showNotice(text) {
  setText(byId("notice"), text);
  byId("notice").hidden = !text;
}

/** Add a place for each of the run's own measures, such as its held-out accuracy. */
function placeMeasures(count) {
  for (let number = 1; number <= count; number++) {
    if (places.has(`measure-${number}`)) continue;
    const element = make("div", { className: "chart" });
    element.dataset.chart = `measure-${number}`;
    byId("curves").lastElementChild.before(element);
    addPlace(element);
  }
}

function show(view) {
  placeMeasures(view.measures);
  setText(byId("headline"), view.headline);
  setText(byId("state"), view.state);
  setText(byId("activity"), view.activity);
  Object.assign(byId("bar"), { max: view.rounds, value: view.round });
  showNotice(view.notice);
  showTiles(byId("totals"), view.totals);
  showTiles(byId("apart"), view.apart);
  setText(byId("table-note"), view.table.note);
  table.show(view.table, query.agent);
  showAgent(view.agent);
  controls.show(view);
}

/** Vega takes a moment to load the first time, so the numbers are shown without it. */
async function loadVega() {
  await new Promise((onload, onerror) => {
    document.head.append(make("script", { src: "assets/vega.js", onload, onerror }));
  });
  config = await (await fetch("assets/theme.json")).json();
  refreshAll();
}

async function draw(name, chart) {
  const text = JSON.stringify(chart);
  if (text === shown.get(name)) return;
  shown.set(name, text);
  const element = places.get(name);
  if (typeof chart === "string") {
    element.dataset.absent = chart;
    return;
  }
  if (!plots.has(name)) {
    const onClick = (datum) => datum?.agent !== undefined && change({ agent: datum.agent });
    plots.set(name, new Plot(element, config, { renderer: "canvas", onClick }));
  }
  const started = performance.now();
  const compiled = await plots.get(name).show(chart);
  const cost = compiled ? 0 : performance.now() - started;
  const share = DRAWING_SHARE / 2 / (name === "bandwidth" ? 1 : onScreen.size);
  due.set(name, started + Math.min(cost / share, LONGEST_WAIT_MS));
}

async function refresh() {
  const parameters = new URLSearchParams(Object.entries(query).filter(([, v]) => v !== null));
  for (const name of config ? onScreen : []) {
    const wanted = fullRefreshes || !cpuBound || (due.get(name) ?? 0) <= performance.now();
    if (wanted) parameters.append("chart", name);
  }
  fullRefreshes = Math.max(fullRefreshes - 1, 0);
  const response = await fetch(`api/dashboard?${parameters}`);
  const view = await response.json();
  if (!response.ok) throw new Error(view.detail);
  cpuBound = view.flat_out;
  show(view);
  for (const [name, chart] of Object.entries(view.charts)) await draw(name, chart);
}

loadVega().catch(() => {
  for (const place of places.values()) place.dataset.absent = "Reload the page to see this chart.";
});
for (;;) {
  woken = false;
  try {
    if (!document.hidden) await refresh();
  } catch (error) {
    const gone = "The coordinator does not answer. The page shows the run's last known state.";
    setText(byId("state"), "disconnected");
    showNotice(error instanceof TypeError ? gone : error.message);
    controls.enable(false);
  }
  if (!woken) {
    await new Promise((resolve) => {
      endSleep = resolve;
      setTimeout(resolve, PERIOD_MS);
    });
  }
}
