// Moves every timer of this thread closer, Node's own among them. Node still fires them, in order.
"use strict";

const { clearTimeout, setTimeout } = require("node:timers");

/** @typedef {NodeJS.Timeout & Record<string, any>} Timer */

/** @type {Map<Timer, number>} Each with its duration, which a cleared one forgets. */
const known = new Map();

/** @type {WeakSet<Timer>} */
const wasDue = new WeakSet();
const IS_OVER = Symbol("isOver");

/** @param {(timer: Timer) => void} onArmed Hears of each timer that is made or revived. */
function watch(onArmed) {
  Object.defineProperty(Object.getPrototypeOf(discarded(1)), "_destroyed", {
    configurable: true,
    get() {
      return this[IS_OVER];
    },
    set(isOver) {
      this[IS_OVER] = isOver;
      if (isOver) return;
      known.set(this, this._idleTimeout);
      onArmed(this);
    },
  });
}

function pending() {
  for (const [timer, duration] of [...known]) {
    if (!timer._destroyed) continue;
    known.delete(timer);
    // It may have left an empty list in Node's queue, which we could not move. This removes it.
    if (!timer.hasRef()) known.delete(discarded(duration));
  }
  return [...known.keys()].filter((timer) => timer._idleNext);
}

/** @param {number} duration */
function discarded(duration) {
  const timer = /** @type {Timer} */ (setTimeout(() => {}, duration));
  clearTimeout(timer);
  return timer;
}

/** The milliseconds by which timers go. */
function now() {
  const timer = discarded(1);
  known.delete(timer);
  return /** @type {number} */ (timer._idleStart);
}

/** @param {Timer} timer @returns {number} */
function deadline(timer) {
  return timer._idleStart + Math.trunc(timer._idleTimeout);
}

/**
 * Node keeps one ring of timers for each duration, closed by a list that has an expiry.
 * @param {number} milliseconds
 */
function shift(milliseconds) {
  const moment = now();
  for (const timer of pending()) {
    timer._idleStart -= milliseconds;
    if (deadline(timer) <= moment) wasDue.add(timer);
    if ("expiry" in timer._idleNext) timer._idleNext.expiry -= milliseconds;
  }
}

/** It repeats, or has been started again. @param {Timer} timer */
function isHeartbeat(timer) {
  return Boolean(timer._repeat) || wasDue.has(timer);
}

/** Whether this Node's timers are built as `shift` expects. */
function canShift() {
  const timer = /** @type {Timer} */ (setTimeout(() => {}, 987_654));
  const fits = known.has(timer) && timer._idleNext?.expiry === deadline(timer);
  clearTimeout(timer);
  return fits;
}

module.exports = { canShift, deadline, isHeartbeat, now, pending, shift, watch };
