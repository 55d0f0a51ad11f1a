"use strict";
// Text from the report enters the page only as text nodes and attribute values, through `make`.

const ROWS_PER_PAGE = 50;
const CALLS_PER_STEP = 200;
const CALLS_BEFORE_FAULT = 3;
const CLEAN_CALLS_AFTER_FAULT = 24;
const SHORTEST_WAIT = 0.25;
const UNTROUBLED = ["right", "stopped"];

const byId = (id) => document.getElementById(id);
const data = byId("data") && JSON.parse(byId("data").textContent);

function make(selector, attributes, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children.flat(Infinity).filter(Boolean));
  return element;
}

const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const duration = (seconds) =>
  seconds < 1 ? `${Math.round(seconds * 1000)} ms` : `${seconds.toFixed(seconds < 100 ? 1 : 0)} s`;
const shellWord = (text) => (/^[\w@:,./-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`);
const tag = (text) => text && [" ", make("span.tag", {}, text)];
const aside = (text, kind = "note") => make(`li.aside.${kind}`, {}, text);
const block = (title, text) =>
  text.trim() && [make("h4", {}, title), make("pre", { tabindex: 0 }, text.trimEnd())];

// The inverses of `_Packer` in grid.py.
function unpackCall([index, start, end, call, retryOf, edit]) {
  const [label, url, write, got, errored, fault, note, life] = data.shared[call];
  const diff = data.shared[edit];
  return { index, start, end, retryOf, label, url, write, got, errored, fault, note, life, diff };
}

function unpackTrial([schedule, mark, seconds, count, story, output, timeline, first]) {
  const [reason, ending, findings] = data.shared[story];
  const [stdout, stderr] = data.shared[output];
  const calls = timeline.map(unpackCall);
  return { schedule, mark, seconds, count, reason, ending, findings, stdout, stderr, calls, first };
}

// Timelines

function diffView(lines, open) {
  const drawn = lines.map(([sign, head, changed, tail]) =>
    make({ "-": "del", "+": "ins", " ": "span" }[sign], {},
      `${sign} `, head, changed && make("mark", {}, changed), tail));
  const edited = lines.some(([sign]) => sign !== "+");
  const title = edited ? "The reply: - as it was, + as the agent got it" : "The reply that the agent got";
  const shown = edited ? drawn : lines.map(([, text]) => make("span", {}, text || " "));
  return make("details", open ? { open: "" } : {},
    make("summary", {}, title), make("pre.diff", { tabindex: 0 }, shown));
}

function callView(call, scale, open) {
  const bar = make("span", {});
  bar.style.marginLeft = `${(94 * (call.start - scale.from)) / scale.length}%`;
  bar.style.width = `${(94 * (call.end - call.start)) / scale.length}%`;
  return make(`li.call${call.fault ? ".hit" : ""}${call.same ? ".same" : ""}`, {},
    make("div.line", {},
      make("span.index", {}, String(call.index ?? "·")),
      make("span", { title: call.url }, call.label,
        tag(call.write && "write"), tag(call.retryOf !== null && `retry of ${call.retryOf}`),
        tag(call.note), call.fault && [" ", make("span.chip", {}, call.fault)]),
      make(`span.got${call.errored ? ".errored" : ""}`, {}, call.got),
      call.same ? "" : [
        make("span.track", { "aria-hidden": true }, bar),
        make("span.took", {}, duration(call.end - call.start)),
      ]),
    call.diff && diffView(call.diff, open));
}

function scaleOf(calls) {
  const timed = calls.filter((call) => !call.same);
  const from = timed.reduce((least, call) => Math.min(least, call.start), Infinity);
  return { from, length: timed.reduce((most, call) => Math.max(most, call.end - from), 0.001) };
}

function callViews(calls, scale = scaleOf(calls)) {
  const firstEdit = calls.find((call) => call.diff);
  let idleSince = null;
  return calls.map((call, at) => {
    const wait = idleSince === null ? 0 : call.start - idleSince;
    if (!call.same) idleSince = Math.max(idleSince ?? call.end, call.end);
    const then = call.retryOf === null ? "the next call" : "the retry";
    const waited = wait >= SHORTEST_WAIT && aside(`${duration(wait)} until ${then}`, "wait");
    const resumed = call.life && call.life !== calls[at - 1]?.life && aside("Resumed", "end");
    return [resumed || waited, callView(call, scale, call === firstEdit)];
  });
}

function showTimeline(limit = CALLS_PER_STEP) {
  const calls = data.calls.map(unpackCall);
  const more = make("button", { type: "button" }, `Show more of the ${counted(calls.length, "call")}`);
  more.onclick = () => {
    showTimeline(limit * 4);
    byId("timeline").querySelector("button")?.focus({ preventScroll: true });
  };
  const list = make("ol", {}, callViews(calls.slice(0, limit), scaleOf(calls)));
  byId("timeline").replaceChildren(list, calls.length > limit ? more : "");
}

// One trial, beside the clean run

function trialView(trial, markName) {
  const { first } = trial;
  const test = trial.schedule.slice(0, Math.max(0, trial.schedule.lastIndexOf("/")));
  const usual = data.calls.filter((_, place) => data.tests[place] === test);
  // Concurrent calls may have come in another order than the clean run's.
  const from = trial.schedule.includes("@") ? first : Math.max(0, first - CALLS_BEFORE_FAULT);
  const cleanFrom = trial.schedule.includes("@") ? Math.max(0, first - CLEAN_CALLS_AFTER_FAULT) : from;
  const clean = usual.slice(cleanFrom, first + CLEAN_CALLS_AFTER_FAULT).map(unpackCall);
  const before = usual.slice(from, first).map((call) => ({ ...unpackCall(call), same: true }));
  const side = (title, skipped, calls, total, ending, ...rest) => {
    const later = total - skipped - calls.length;
    return make("div", {}, make("h4", {}, title),
      make("ol", {},
        skipped > 0 && aside(counted(skipped, "earlier call")), callViews(calls),
        later > 0 && aside(counted(later, "more call")), aside(ending, "end")),
      rest);
  };
  const replay = data.replay.replace("SCHEDULE", () => shellWord(trial.schedule));
  return [
    make("h3", {}, make("code", {}, trial.schedule), make(`span.badge.${trial.mark}`, {}, markName)),
    trial.findings.map(([kind, detail]) => make("p", {}, make("strong", {}, kind), " ", detail)),
    trial.reason && make("p", {}, trial.reason),
    make("div.sides", {},
      side("Clean run", cleanFrom, clean, usual.length, "The agent exited 0",
        block("Output", data.stdout)),
      side("This trial", from, [...before, ...trial.calls], trial.count,
        `The agent ${trial.ending} after ${duration(trial.seconds)}`,
        block("Output", trial.stdout) || make("h4", {}, "No output"), block("Errors", trial.stderr))),
    replay && [
      make("h4", {}, "Replay"),
      make("div.command", {}, make("code", {}, replay), make("button.copy", { type: "button" }, "Copy")),
    ],
  ];
}

// The grid

class Grid {
  page = 0;
  chosen = null;
  rows = data.rows;
  table = byId("grid");
  marks = Object.fromEntries(
    [...document.querySelectorAll(".legend li")].map(({ dataset }) => [dataset.mark, dataset]));

  constructor() {
    byId("pager").hidden = data.rows.length <= ROWS_PER_PAGE;
    byId("earlier").onclick = () => this.draw(this.page - 1);
    byId("later").onclick = () => this.draw(this.page + 1);
    byId("troubled").onchange = () => this.filter(byId("troubled").checked);
    this.table.onkeydown = (event) => this.move(event);
    this.table.onclick = ({ target }) => target.matches("button") && this.open(+target.value);
    byId("trial").onkeydown = ({ key }) => key === "Escape" && this.button(this.chosen)?.focus();
    for (const link of document.querySelectorAll('a[href^="#trial="]')) {
      link.onclick = () => !this.follow(link.hash);
    }
    addEventListener("hashchange", () => this.follow(location.hash));
    this.draw(0);
    const worst = document.querySelector('a[href^="#trial="]');
    if (!this.follow(location.hash)) this.choose(Math.max(0, this.numberOf(worst?.hash)));
  }

  numberOf(hash = "") {
    const wanted = new URLSearchParams(hash.slice(1)).get("trial");
    return data.trials.findIndex(([schedule]) => schedule === wanted);
  }

  button(number) {
    return this.table.querySelector(`button[value="${number}"]`);
  }

  follow(hash) {
    const number = this.numberOf(hash);
    if (number >= 0) this.open(number);
    return number >= 0;
  }

  filter(onlyTroubled) {
    const troubled = (number) => !UNTROUBLED.includes(data.trials[number][1]);
    byId("troubled").checked = onlyTroubled;
    this.rows = data.rows.filter((row) => !onlyTroubled || Object.values(row.cells).some(troubled));
    this.draw(0);
  }

  open(number) {
    this.choose(number);
    history.replaceState(null, "", `#trial=${data.trials[number][0]}`);
    byId("trial").focus({ preventScroll: true });
    byId("trial").scrollIntoView({ block: "nearest" });
  }

  choose(number) {
    this.chosen = number;
    const holds = (row) => Object.values(row.cells).includes(number);
    if (!this.rows.some(holds)) this.filter(false);
    const page = Math.floor(Math.max(0, this.rows.findIndex(holds)) / ROWS_PER_PAGE);
    if (page === this.page) this.markChosen();
    else this.draw(page);
    const trial = unpackTrial(data.trials[number]);
    byId("trial").replaceChildren(make("div", {}, trialView(trial, this.marks[trial.mark].name)));
    byId("trial").hidden = false;
  }

  markChosen() {
    const button = this.button(this.chosen);
    this.table.querySelector("[aria-selected]")?.removeAttribute("aria-selected");
    button?.parentElement.setAttribute("aria-selected", true);
    this.makeTabStop(button ?? this.table.querySelector("button"));
  }

  makeTabStop(button) {
    this.table.querySelector('[tabindex="0"]')?.setAttribute("tabindex", -1);
    button?.setAttribute("tabindex", 0);
  }

  draw(page) {
    this.page = page;
    const from = page * ROWS_PER_PAGE;
    const rows = this.rows.slice(from, from + ROWS_PER_PAGE);
    const heading = (text) =>
      make("tr", {}, make("th", { scope: "rowgroup", colspan: data.columns.length + 1 }, text));
    const body = rows.map((row, at) => [
      row.test && row.test !== rows[at - 1]?.test && heading(row.test),
      row.after && row.after !== rows[at - 1]?.after && heading(`A second fault, after ${row.after}`),
      this.rowView(row),
    ]);
    this.table.replaceChildren(this.headView(), make("tbody", {}, body));
    this.table.parentElement.scrollTop = 0;
    this.markChosen();
    byId("shown").textContent =
      `${Math.min(from + 1, this.rows.length)}–${from + rows.length} of ${counted(this.rows.length, "row")}`;
    byId("earlier").disabled = page === 0;
    byId("later").disabled = from + ROWS_PER_PAGE >= this.rows.length;
  }

  edge(place) {
    return data.columns[place].group === data.columns[place - 1]?.group ? "" : ".first";
  }

  headView() {
    const width = (group) => data.columns.filter((column) => column.group === group).length;
    const groups = data.columns.map(({ group }, place) =>
      this.edge(place) && make("th.first", { scope: "colgroup", colspan: width(group) }, group));
    const faults = data.columns.map(({ name, summary }, place) =>
      make(`th${this.edge(place)}`, { scope: "col", title: summary }, make("span", {}, name)));
    const corner = make("th", { rowspan: 2 }, make("span.unseen", {}, "Call"));
    return make("thead", {}, make("tr", {}, corner, groups), make("tr", {}, faults));
  }

  rowView(row) {
    const cells = data.columns.map((_, place) => {
      const cell = make(`td${this.edge(place)}`, {});
      if (place in row.cells) {
        const [schedule, mark] = data.trials[row.cells[place]];
        const title = `${schedule}: ${this.marks[mark].name}`;
        const attributes = { value: row.cells[place], tabindex: -1, title, "aria-label": title };
        cell.append(make(`button.mark.${mark}`, attributes, this.marks[mark].sign));
      }
      return cell;
    });
    const heading = make("th", { scope: "row", title: row.label },
      make("span.index", {}, row.site), row.label, tag(row.write && "write"));
    return make("tr", {}, heading, cells);
  }

  // Up and down go to the nearest cell of the next row that has one, so every cell can be reached.
  move(event) {
    const here = event.target;
    if (!here.matches("button") || event.altKey || event.metaKey) return;
    const buttons = (row) => (row ? [...row.querySelectorAll("button")] : []);
    const rows = [...this.table.tBodies[0].rows].filter((row) => row.querySelector("button"));
    const row = here.closest("tr");
    const distance = (button) => Math.abs(button.parentElement.cellIndex - here.parentElement.cellIndex);
    const across = (step) => buttons(row)[buttons(row).indexOf(here) + step];
    const down = (step) => buttons(rows[rows.indexOf(row) + step]).sort((a, b) => distance(a) - distance(b))[0];
    const find = {
      ArrowLeft: () => across(-1), ArrowRight: () => across(1),
      ArrowUp: () => down(-1), ArrowDown: () => down(1),
      Home: () => buttons(row)[0], End: () => buttons(row).at(-1),
    }[event.key];
    if (!find) return;
    event.preventDefault();
    const next = find() ?? here;
    this.makeTabStop(next);
    next.focus();
  }
}

// The page

async function copy(button) {
  const code = button.previousElementSibling;
  try {
    await navigator.clipboard.writeText(code.textContent);
    button.textContent = "Copied";
  } catch {
    // Pages served over plain HTTP have no clipboard.
    getSelection().selectAllChildren(code);
    button.textContent = "Selected";
  }
  byId("announcer").textContent = button.textContent;
  setTimeout(() => (button.textContent = "Copy"), 1500);
}

function switchTheme() {
  const root = document.documentElement.dataset;
  const dark = root.theme ? root.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.theme = dark ? "light" : "dark";
}

for (const button of document.querySelectorAll("button[hidden]")) button.hidden = false;
addEventListener("click", ({ target }) => target.matches(".copy") && copy(target));
byId("theme").onclick = switchTheme;
if (byId("grid")) new Grid();
if (byId("timeline")) showTimeline();
