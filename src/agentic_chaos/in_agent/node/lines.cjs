// Counts the runs of the agent's own lines, with V8's block coverage. Few runs ask for it.
"use strict";

const { readFileSync } = require("node:fs");
const causes = require("./causes.cjs");
const link = require("./link.cjs");
const stack = require("./stack.cjs");

/** Each reading takes in every library too, so only these messages carry one. */
const TOPICS = new Set(["open", "mcp", "answered", "escaped", "exiting", "ping"]);

/** @typedef {import("node:inspector").Profiler.CoverageRange} Range */
/** @typedef {{starts: number[], functions: Map<string, Range>}} Script */

/** @type {Map<string, Script | undefined>} */
const scripts = new Map();

function install() {
  const session = connect();
  if (!session) return;
  session.post("Profiler.enable");
  session.post("Profiler.startPreciseCoverage", { callCount: true, detailed: true });
  let callsLeft = Number(process.env.AGENTIC_CHAOS_COUNTED_CALLS);
  link.news.ran = (topic) => {
    if (topic === "open") callsLeft--;
    if (callsLeft < 0 || !TOPICS.has(topic)) return undefined;
    /** @type {Record<string, number>} */
    const ran = {};
    // A session in the same thread answers at once, with the counts since it was last asked.
    session.post("Profiler.takePreciseCoverage", (_, coverage) => {
      for (const { url, functions } of coverage?.result ?? []) {
        const ranges = functions.map((each) => each.ranges);
        if (!scripts.has(url)) scripts.set(url, asOnDisk(url, ranges[0][0].endOffset));
        const script = scripts.get(url);
        if (script) count(ran, stack.nameOf(url), script, ranges);
      }
    });
    return ran;
  };
}

/** Some builds have no inspector, nor has the process that `node --test` starts with. */
function connect() {
  try {
    const session = new (require("node:inspector").Session)();
    causes.unobserved(() => session.connect());
    return session;
  } catch {
    return undefined;
  }
}

/**
 * Where each line's code starts, for a file of the agent's that runs as it was written.
 * @param {string} url @param {number} length @returns {Script | undefined}
 */
function asOnDisk(url, length) {
  if (!(url.startsWith("file:") && stack.isOwn(stack.pathOf(url))) || stack.mapOf(url)) return;
  try {
    const text = readFileSync(stack.pathOf(url), "utf8");
    const indents = [...text.matchAll(/(?<=^|\n)[ \t]*/g)];
    const starts = indents.map((each) => each.index + each[0].length);
    return text.length === length ? { starts, functions: new Map() } : undefined;
  } catch {
    return undefined;
  }
}

/**
 * A line is also counted with the parts of it that did not run, so that a new branch shows.
 * @param {Record<string, number>} ran @param {string} name @param {Script} script
 * @param {Range[][]} functions The whole of each, then its blocks that have another count.
 */
function count(ran, name, { starts, functions: known }, functions) {
  // A function that V8 leaves out has not run, though the block around it may have.
  const ranges = [...known.values(), ...functions.flat()];
  for (const [whole] of functions) {
    known.set(`${whole.startOffset}-${whole.endOffset}`, { ...whole, count: 0 });
  }
  ranges.sort((a, b) => b.endOffset - b.startOffset - (a.endOffset - a.startOffset));
  const skipped = functions.flatMap((each) => each.slice(1)).filter((block) => !block.count);
  starts.forEach((start, place) => {
    const around = ranges.findLast((each) => each.startOffset <= start && start < each.endOffset);
    if (!around?.count) return;
    const next = starts[place + 1] ?? Infinity;
    const parts = skipped.filter((each) => start < each.startOffset && each.endOffset < next);
    const line = `${name}:${place + 1}`;
    ran[line] = around.count;
    ran[`${line} without ${parts.map((each) => each.startOffset - start)}`] = around.count;
  });
}

module.exports = { install };
