// One trial: its findings, and its conversation beside the clean run's.

const CALLS_BEFORE_FAULT = 3;
const CLEAN_CALLS_AFTER_FAULT = 24;

const shellWord = (text) =>
  /^[\w@:,./-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;
const contentOf = (call) => JSON.stringify([call.label, call.asked, call.answered]);
const outputView = (title, text) =>
  text.trim() && [make("h5", {}, title), make("pre.output", {}, text.trimEnd())];

/** Its place and fix are those that the list of findings shows. */
function findingView([kind, detail, number]) {
  return make(
    "div.explained",
    {},
    make("p", {}, make("strong", {}, kind), " ", detail),
    number !== null && byId(`finding-${number}`).querySelector(".remedy").cloneNode(true),
  );
}

/** The calls before the first fault, which a trial has in common with the clean run. */
function commonView(calls, isShort, mayBeReordered) {
  const from = isShort ? 0 : Math.max(0, calls.length - CALLS_BEFORE_FAULT);
  const views = (some) => callViews(some, { isOpen: () => isShort, scale: scaleOf(calls) });
  const earlier = button(`Show ${counted(from, "earlier call")}`, (pressed) =>
    replaceItem(pressed, views(calls.slice(0, from))),
  );
  return make(
    "div.common",
    {},
    make("h4", {}, "Before the fault, as in the clean run"),
    mayBeReordered && make("p.quiet", {}, "Concurrent calls may have come in another order."),
    make("ol", {}, from > 0 && aside(earlier), views(calls.slice(from))),
  );
}

function sideView(kind, title, views, left, ending, output) {
  return make(
    `div.${kind}`,
    {},
    make("h4", {}, title),
    make("ol", {}, views, left > 0 && aside(counted(left, "more call")), aside(ending, "end")),
    output,
  );
}

function ownSide(trial, views) {
  const left = trial.count - trial.first - trial.calls.length;
  const output = [
    outputView("Output", trial.stdout) || make("h5", {}, "No output"),
    outputView("Errors", trial.stderr),
  ];
  const ending = `The agent ${trial.ending} after ${duration(trial.seconds)}`;
  return sideView("tried", "This trial", views, left, ending, output);
}

/** A long conversation opens only the calls that the other side lacks. */
function besideCleanRun(trial) {
  const { first, calls } = trial;
  const clean = cleanCalls(trial.schedule);
  const later = clean.slice(first, first + CLEAN_CALLS_AFTER_FAULT);
  const isShort = Math.max(trial.count, clean.length) <= CALLS_ALL_OPEN;
  const [known, made] = [clean, calls].map((side) => new Set(side.map(contentOf)));
  const opensOwn = (call) => isShort || call.fault || !known.has(contentOf(call));
  // A trial that ends early lacks all that follows, of which only the writes matter.
  const opensClean = (call) =>
    isShort || call === later[0] || (call.write && !made.has(contentOf(call)));
  const usual = new Set(clean.flatMap((call) => [...call.asked, ...call.answered]));
  const isUnusual = (message) => usual.size > 0 && !usual.has(message);
  const isAnchored = /@[^/]*$/.test(trial.schedule);
  // A local tool is always named by its signature, and has no index.
  const raced = isAnchored && calls[0]?.index !== null;
  const sawAll = !isAnchored && first + calls.length === trial.count;
  const noteOn = (call) =>
    sawAll && call.write && !calls.some((each) => each.write) && "not sent in this trial";
  return [
    first > 0 && commonView(clean.slice(0, first), isShort, raced),
    make("p.parting", {}, "Here the trial parts from the clean run"),
    make(
      "div.sides",
      {},
      ownSide(trial, callViews(calls, { isOpen: opensOwn, isUnusual })),
      sideView(
        "clean",
        "The clean run",
        callViews(later, { isOpen: opensClean, noteOn }),
        clean.length - first - later.length,
        "The agent exited 0",
        outputView("Output", data.stdout),
      ),
    ),
  ];
}

/** A trial of `run --trials` talks to the real model, so no other run's calls stand for its own. */
function byItself(trial) {
  const isOpen = (call) => call.fault || trial.calls.length <= CALLS_ALL_OPEN;
  const skipped = trial.first > 0 && aside(counted(trial.first, "earlier call"));
  return ownSide(trial, [skipped, callViews(trial.calls, { isOpen })]);
}

function trialView(number) {
  const trial = unpackTrial(number);
  const isSearched = trial.name === trial.schedule;
  const title = isSearched ? trial.name : `Trial ${trial.name}`;
  const replay = trial.schedule && data.replay.replace("SCHEDULE", () => shellWord(trial.schedule));
  return [
    make(
      "h3",
      {},
      make("code", {}, title),
      make(`span.badge.${trial.mark}`, {}, MARKS[trial.mark]?.name ?? trial.mark),
    ),
    trial.findings.map(findingView),
    trial.reason &&
      make(trial.findings.length ? "p.quiet.explained" : "p.explained", {}, trial.reason),
    isSearched ? besideCleanRun(trial) : byItself(trial),
    replay && [
      make("h4", {}, isSearched ? "Replay" : "Repeat it with"),
      make(
        "div.command",
        {},
        make("code", {}, replay),
        make("button.copy", { type: "button" }, "Copy"),
      ),
    ],
  ];
}

function unknownTrialView(name) {
  return [
    make("h3", {}, "No such trial"),
    make(
      "p.notice",
      { role: "alert" },
      "This report has no trial ",
      make("code", {}, name),
      ". The link may be from another report.",
    ),
  ];
}
