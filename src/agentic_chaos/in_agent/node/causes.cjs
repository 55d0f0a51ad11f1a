// What led to the code that is running now. A plain stack ends at the event loop.
"use strict";

const { createHook, executionAsyncResource } = require("node:async_hooks");

const CAUSE = Symbol("cause");
const FRAMES = 24;
/** A loop that runs for ever must not keep all of its past. */
const MAX_DEPTH = 5_000;

/**
 * @typedef {object} Context What all that a piece of code leads to inherits from it.
 * @property {boolean} [isRealCall] It carries out a call that the engine has let out.
 * @property {import("node:http").ServerResponse} [answer] It handles this request to a server.
 */

/** @type {((type: string) => void)[]} Each hears of all new work but promises. */
const observers = [];
/** @type {Context | undefined} */
let imposed;
let isUnobserved = false;

/** One stack, and the stack that set it going. */
class Cause {
  /** @param {number} frames */
  constructor(frames) {
    /** @type {Cause | undefined} */
    const parent = /** @type {any} */ (executionAsyncResource())[CAUSE];
    /** @type {number} */
    this.depth = ((parent?.depth ?? 0) + 1) % MAX_DEPTH;
    /** @type {Cause | undefined} */
    this.parent = this.depth ? parent : undefined;
    /** @type {Context | undefined} */
    this.context = imposed ?? parent?.context;
    /** @type {import("./stack.cjs").Trail | undefined} Where it comes from, once known. */
    this.trail = undefined;
    const limit = Error.stackTraceLimit;
    // Under --frozen-intrinsics, an assignment would throw.
    Reflect.set(Error, "stackTraceLimit", frames);
    Error.captureStackTrace(this, Cause);
    Reflect.set(Error, "stackTraceLimit", limit);
  }
}

const hook = createHook({
  init(_, type, __, /** @type {any} */ resource) {
    if (isUnobserved) return;
    resource[CAUSE] = new Cause(FRAMES);
    if (type !== "PROMISE") for (const observer of observers) observer(type);
  },
});

/** From now on. It slows the loading of modules, which makes thousands of promises. */
function follow() {
  hook.enable();
}

function here() {
  follow();
  return new Cause(Infinity);
}

/** @returns {Context} */
function context() {
  return imposed ?? /** @type {any} */ (executionAsyncResource())[CAUSE]?.context ?? {};
}

/** @template T @param {Context} given @param {() => T} action */
function within(given, action) {
  const outer = imposed;
  imposed = given;
  try {
    return action();
  } finally {
    imposed = outer;
  }
}

/** For the rest of this callback. @param {Context} given */
function enter(given) {
  follow();
  /** @type {any} */ (executionAsyncResource())[CAUSE] = within(given, () => new Cause(0));
}

/** For our own housekeeping. @template T @param {() => T} action */
function unobserved(action) {
  isUnobserved = true;
  try {
    return action();
  } finally {
    isUnobserved = false;
  }
}

module.exports = { Cause, context, enter, follow, here, observers, unobserved, within };
