// Telling the agent's own code from its libraries, and naming its lines as they were written.
"use strict";

const { readFileSync } = require("node:fs");
const modules = require("node:module");
const path = require("node:path");
const { fileURLToPath, pathToFileURL } = require("node:url");
const link = require("./link.cjs");

const START_FOLDER = process.cwd() + path.sep;
const FRAME = /^\s*at (?:.*? \(|async )?(.+):(\d+):(\d+)\)?$/gm;
const PACKAGE = /.*\bnode_modules\/((?:@[^/]+\/)?[^/]+)/;
const MAP_COMMENT = /\/\/# sourceMappingURL=(\S+)\s*$/;

/** @typedef {{file: string, line: number, column: number}} Frame */
/**
 * @typedef {object} Trail Both are innermost first.
 * @property {string[]} stack The agent's own lines, as "agent.ts:41".
 * @property {string[]} via The packages that the first of those called.
 */

/** @type {Map<string, modules.SourceMap | undefined>} */
const maps = new Map();
const named = new Set();

/**
 * What led to `cause`.
 * @param {InstanceType<typeof import("./causes.cjs").Cause>} cause
 * @returns {Trail}
 */
function leadingTo(cause) {
  /** @type {[typeof cause, Trail][]} */
  const passed = [];
  /** @type {Trail} */
  let trail = { stack: [], via: [] };
  for (let each = /** @type {typeof cause.parent} */ (cause); each; each = each.parent) {
    const own = each.trail ?? trailOf(framesOf(each).map(asWritten));
    passed.push([each, own]);
    if (each.trail || own.stack.length) break;
  }
  for (const [each, { stack, via }] of passed.reverse()) {
    trail = { stack: [...stack, ...trail.stack], via: [...new Set([...via, ...trail.via])] };
    each.trail = trail;
  }
  return trail;
}

/** The agent's lines in a printed stack, innermost first. @param {string} text */
function linesIn(text) {
  // The error's cause follows it, with a stack of its own.
  for (const part of text.split("[cause]:")) {
    const frames = [...part.matchAll(FRAME)].map(([, file, line, column]) => ({
      file,
      line: Number(line),
      column: Number(column),
    }));
    // With source maps on, Node has mapped them already.
    const areMapped = /** @type {any} */ (process).sourceMapsEnabled;
    const { stack } = trailOf(areMapped ? frames : frames.map(asWritten));
    if (stack.length) return stack;
  }
  return [];
}

/** Whether the agent's own code is among the direct callers. @param {object} cause */
function isCalledByOwn(cause) {
  const direct = callSites(cause).filter((site) => !site.isAsync());
  return direct.some((site) => isOwn(asWritten(frameAt(site)).file));
}

/** @param {string} file */
function isOwn(file) {
  const isNodes = !file || file.startsWith("node:") || file.startsWith("[eval]-");
  return !(isNodes || file.startsWith("wasm:") || PACKAGE.test(file) || isOurs(file));
}

/** @param {string} file */
function isOurs(file) {
  return file.startsWith(__dirname + path.sep);
}

/** @param {Frame[]} frames @returns {Trail} */
function trailOf(frames) {
  const [stack, via] = [new Set(), new Set(["npm:node"])];
  for (const { file, line } of frames) {
    if (isOwn(file)) stack.add(`${nameOf(file)}:${line}`);
    else if (!stack.size) via.add(`npm:${PACKAGE.exec(file)?.[1] ?? "node"}`);
  }
  return { stack: [...stack], via: [...via] };
}

/** A file's name in findings, which is the same on every machine. @param {string} file */
function nameOf(file) {
  const whole = pathOf(file);
  const isInside = whole.startsWith(START_FOLDER);
  const name = isInside ? whole.slice(START_FOLDER.length) : path.basename(whole);
  if (!named.has(name)) link.news.sources = { ...link.news.sources, [name]: whole };
  named.add(name);
  return name;
}

/** @param {object} cause */
function framesOf(cause) {
  return callSites(cause).map(frameAt);
}

/** V8 formats a stack when it is first read. @param {any} cause @returns {NodeJS.CallSite[]} */
function callSites(cause) {
  const prepare = Error.prepareStackTrace;
  Reflect.set(Error, "prepareStackTrace", (/** @type {Error} */ _, /** @type {any} */ all) => all);
  const sites = cause.stack;
  Reflect.set(Error, "prepareStackTrace", prepare);
  return Array.isArray(sites) ? sites : [];
}

/** @param {NodeJS.CallSite} site @returns {Frame} */
function frameAt(site) {
  return {
    file: site.getScriptNameOrSourceURL() ?? "",
    line: site.getLineNumber() ?? 0,
    column: site.getColumnNumber() ?? 0,
  };
}

/** A bundle's map also tells which of its lines are a library's. @param {Frame} frame */
function asWritten(frame) {
  const { file, line, column } = frame;
  if (!isOwn(file)) return frame;
  const entry = mapOf(file)?.findEntry(line - 1, column - 1);
  if (!(entry && "originalSource" in entry && entry.originalSource)) return frame;
  const source = new URL(entry.originalSource, pathToFileURL(pathOf(file))).href;
  return { file: source, line: entry.originalLine + 1, column: entry.originalColumn + 1 };
}

/** @param {string} file */
function mapOf(file) {
  if (!maps.has(file)) maps.set(file, modules.findSourceMap(file) ?? mapBeside(pathOf(file)));
  return maps.get(file);
}

/** Node reads maps only when told to, and then reads every library's too. @param {string} file */
function mapBeside(file) {
  try {
    const [, place] = MAP_COMMENT.exec(readFileSync(file, "utf8")) ?? [];
    const inline = /^data:.*?base64,(.*)/.exec(place);
    const json = inline
      ? Buffer.from(inline[1], "base64")
      : readFileSync(new URL(place, pathToFileURL(file)));
    return new modules.SourceMap(JSON.parse(json.toString()));
  } catch {
    return undefined;
  }
}

/** @param {string} file */
function pathOf(file) {
  return file.startsWith("file:") ? fileURLToPath(file) : file;
}

module.exports = { isCalledByOwn, isOwn, leadingTo, linesIn, mapOf, nameOf, pathOf };
