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

/** @type {Map<string, modules.SourceMap | undefined>} */
const maps = new Map();
const packages = new Set();

/**
 * The agent's lines that led to `cause`, as "agent.ts:41", innermost first.
 * @param {InstanceType<typeof import("./causes.cjs").Cause>} cause
 */
function leadingTo(cause) {
  const passed = [];
  /** @type {string[]} */
  let found = [];
  for (let each = /** @type {typeof cause.parent} */ (cause); each; each = each.parent) {
    found = each.lines ?? ownLines(framesOf(each).map(asWritten));
    passed.push(each);
    if (each.lines || found.length) break;
  }
  for (const each of passed) each.lines = found;
  return found;
}

/** The agent's innermost line in a printed stack. @param {string} text */
function placeIn(text) {
  const frames = [...text.matchAll(FRAME)].map(([, file, line, column]) => ({
    file,
    line: Number(line),
    column: Number(column),
  }));
  // With source maps on, Node has mapped them already.
  const areMapped = /** @type {any} */ (process).sourceMapsEnabled;
  return ownLines(areMapped ? frames : frames.map(asWritten))[0] ?? "";
}

/** Whether the agent's own code is among the direct callers. @param {object} cause */
function isCalledByOwn(cause) {
  const direct = callSites(cause).filter((site) => !site.isAsync());
  return ownLines(direct.map(frameAt).map(asWritten)).length > 0;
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

/** @param {Frame[]} frames */
function ownLines(frames) {
  const lines = new Set();
  for (const { file, line } of frames) {
    if (!lines.size) noteUse(PACKAGE.exec(file)?.[1] ?? "node");
    if (isOwn(file)) lines.add(`${nameOf(file)}:${line}`);
  }
  return [...lines];
}

/** A file's name in findings, which is the same on every machine. @param {string} file */
function nameOf(file) {
  const whole = pathOf(file);
  return whole.startsWith(START_FOLDER) ? whole.slice(START_FOLDER.length) : path.basename(whole);
}

/** Advice goes by the packages through which calls are made. @param {string} name */
function noteUse(name) {
  if (!packages.has(name)) link.ask("using", { package: name });
  packages.add(name);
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
  if (!maps.has(file)) maps.set(file, modules.findSourceMap(file) ?? mapBeside(pathOf(file)));
  const entry = maps.get(file)?.findEntry(line - 1, column - 1);
  if (!(entry && "originalSource" in entry && entry.originalSource)) return frame;
  const source = new URL(entry.originalSource, pathToFileURL(pathOf(file))).href;
  return { file: source, line: entry.originalLine + 1, column: entry.originalColumn + 1 };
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

module.exports = { isCalledByOwn, isOwn, leadingTo, placeIn };
