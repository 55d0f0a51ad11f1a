// A run's calls, each with what it asked and what it was answered.

const SHORTEST_WAIT = 0.25;
const FOLDED_CHARACTERS = 400;
const CALLS_ALL_OPEN = 12;
const CALLS_PER_STEP = 200;
const SPEAKERS = {
  system: "System",
  user: "User",
  assistant: "Model",
  call: "Model calls",
  tool: "Model is told",
  arguments: "Arguments",
  result: "Result",
  note: "Note",
};

const aside = (text, kind = "note") => make(`li.aside.${kind}`, {}, text);

function foldedText(text) {
  if (text.length <= 1.5 * FOLDED_CHARACTERS) return make("pre", {}, text || "(empty)");
  const start = `${text.slice(0, FOLDED_CHARACTERS)}…`;
  const shown = make("pre", {}, start);
  const toggle = button("Show more", () => {
    const unfold = shown.textContent === start;
    shown.textContent = unfold ? text : start;
    toggle.textContent = unfold ? "Show less" : "Show more";
  });
  return [shown, toggle];
}

/** With `against`, the other version of its text, it shows where the two differ. */
function messageView(number, { against, unusual } = {}) {
  const { role, name, text } = unpackMessage(number);
  const body =
    against === undefined ? foldedText(text) : make("pre", {}, markedAgainst(text, against));
  const named = name && [role === "tool" ? " by " : " ", make("code", {}, name)];
  return make(
    `div.message.from-${role}${unusual ? ".unusual" : ""}`,
    {},
    make("div.speaker", {}, SPEAKERS[role], named, tag(unusual && "not in the clean run")),
    body,
  );
}

/** A reply that a fault changed or lost, above the true one. */
function editView({ answered, intended, errored, damaged }) {
  const version = (tone, title, own, other) => {
    const comparable = !errored || damaged;
    const views = own.map((number, place) => {
      const { role } = unpackMessage(number);
      const peer = place < other.length && unpackMessage(other[place]);
      return messageView(number, {
        against: comparable && peer.role === role ? peer.text : undefined,
      });
    });
    return make(
      `div.version.${tone}`,
      {},
      make("div.title", {}, title),
      views.length ? views : make("p.quiet", {}, "Nothing"),
    );
  };
  return [
    version(errored || damaged ? "spoilt" : "harmless", "What the agent got", answered, intended),
    intended.length > 0 && version("true", "The true reply", intended, answered),
  ];
}

function messageViews(call, isUnusual) {
  const view = (number) => messageView(number, { unusual: isUnusual(number) });
  const edited =
    call.intended.length > 0 || (call.fault && call.errored && call.answered.length > 0);
  const views = [...call.asked.map(view), ...(edited ? editView(call) : call.answered.map(view))];
  const size =
    call.history && make("p.history", {}, `The request has ${counted(call.history, "turn")}.`);
  return views.length > 0 && [call.history > call.asked.length && size, views];
}

function headline(call, scale, note) {
  const bar = make("span", {});
  bar.style.marginLeft = `${(94 * (call.start - scale.from)) / scale.length}%`;
  bar.style.width = `${(94 * (call.end - call.start)) / scale.length}%`;
  return [
    make("span.index", {}, String(call.index ?? "")),
    make(
      "span.label",
      { title: call.url },
      call.label,
      tag(call.write && "write"),
      tag(call.retry_of !== null && `retry of ${call.retry_of}`),
      tag(call.note),
      tag(note, "failed"),
      call.fault && [" ", make("span.chip", {}, call.fault)],
    ),
    make(
      "span.outcome",
      {},
      make(`span.got${call.errored || call.damaged ? ".errored" : ""}`, {}, call.got),
      make("span.track", { "aria-hidden": true }, bar),
      make("span.took", {}, duration(call.end - call.start)),
    ),
  ];
}

function scaleOf(calls) {
  const from = calls.reduce((least, call) => Math.min(least, call.start), Infinity);
  return { from, length: calls.reduce((most, call) => Math.max(most, call.end - from), 0.001) };
}

/** List items. The options are tests of a call, except that `isUnusual` is one of a message. */
function callViews(
  calls,
  { isOpen, isUnusual = () => false, noteOn = () => "", scale = scaleOf(calls) },
) {
  let idleSince = null;
  return calls.map((call, at) => {
    const wait = idleSince === null ? 0 : call.start - idleSince;
    idleSince = Math.max(idleSince ?? call.end, call.end);
    const then = call.retry_of === null ? "the next call" : "the retry";
    const waited = wait >= SHORTEST_WAIT && aside(`${duration(wait)} until ${then}`, "wait");
    const resumed = call.life && call.life !== calls[at - 1]?.life && aside("Resumed", "end");
    const line = headline(call, scale, noteOn(call));
    const messages = messageViews(call, isUnusual);
    const view = messages
      ? make(
          "details",
          isOpen(call) ? { open: "" } : {},
          make("summary.line", {}, line),
          make("div.messages", {}, messages),
        )
      : make("div.line", {}, line);
    return [resumed || waited, make(`li.call${call.fault ? ".hit" : ""}`, {}, view)];
  });
}

/** Puts `views` in the place of the list item that holds a button, and keeps the focus there. */
function replaceItem(pressed, views) {
  const items = views.flat(Infinity).filter(Boolean);
  pressed.closest("li").replaceWith(...items);
  items[0].tabIndex = -1;
  items[0].focus();
}

/** A whole run, a step at a time. */
function timelineView(calls) {
  const scale = scaleOf(calls);
  const isOpen = (call) => call.fault || calls.length <= CALLS_ALL_OPEN;
  const step = (from, to) => [
    callViews(calls.slice(from, to), { isOpen, scale }),
    to < calls.length &&
      aside(
        button(`Show more of the ${counted(calls.length, "call")}`, (pressed) =>
          replaceItem(pressed, step(to, 4 * to)),
        ),
      ),
  ];
  return make("ol", {}, step(0, CALLS_PER_STEP));
}
