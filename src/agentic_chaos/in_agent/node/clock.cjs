// Virtual time. A *drive* is an injected wait, or the backoff after a fault. While one lasts and
// nothing real is going on, the clock jumps to the earliest timer. So the program does what it
// would have done, in the same order, only without the waiting.
"use strict";

const { clearTimeout, setTimeout } = require("node:timers");
const activity = require("./activity.cjs");
const causes = require("./causes.cjs");
const link = require("./link.cjs");
const peers = require("./peers.cjs");
const timeOfDay = require("./time_of_day.cjs");
const timers = require("./timers.cjs");

const LONGEST_TIMER = 2 ** 31 - 1;
/** After so much, heartbeats beat in real time. */
const MAX_SKIPPED = 7 * 86_400_000;
/** After so many stops, an interval or a peer may be late by this share of the drive so far. */
const EXACT_STOPS = 1_000;
const LATENESS = 0.01;
/** Each stop for another process is dear, so our heartbeats may make it wait less exactly. */
const FOLLOWERS_LATENESS = 0.05;
/** Jumps follow each other within one turn of the loop for this many real milliseconds. */
const SPURT = 3;

/** @typedef {import("./timers.cjs").Timer} Timer */

const { offsets } = timeOfDay;
/** @type {Set<Timer>} */
const drives = new Set();
let isOn = false;
let isBackingOff = false;
let isOwnTimer = false;
/** @type {Timer | undefined} */
let watcher;
let run = { stops: 0, began: 0 };
/** How far the peers have agreed that the clock may go. */
let until = 0;
/** @type {{clock: number, answer: (until: number) => void} | undefined} From a peer that leads. */
let order;
let restingSince = 0;

/** @param {boolean} isMain Others join the shared clock only once they make a call. */
function install(isMain) {
  timers.watch((timer) => isBackingOff && !isOwnTimer && drive(timer));
  isOn = timers.canShift();
  if (!isOn) return void link.ask("real_clock", { interpreter: `Node ${process.version}` });
  offsets.ahead = 1000 * Number(process.env.AGENTIC_CHAOS_CLOCK_AHEAD);
  timeOfDay.install();
  activity.install(publish);
  isBackingOff = link.hooks.has("resumed"); // It may wait for a lock of its first life to expire.
  if (isMain) {
    lead();
    peers.join(follow);
  }
}

/**
 * Stay silent this long, unless `signal` ends it.
 * @param {number} seconds
 * @param {AbortSignal} signal
 */
function sleep(seconds, signal) {
  return new Promise((resolve, reject) => {
    const abort = () => {
      clearTimeout(timer);
      reject(signal.reason);
    };
    const timer = after(seconds, () => {
      signal.removeEventListener("abort", abort);
      resolve(null);
    });
    signal.addEventListener("abort", abort);
  });
}

/** A timer that drives the clock. @param {number} seconds @param {() => void} callback */
function after(seconds, callback) {
  const timer = ownTimer(Math.min(Math.ceil(1000 * seconds), LONGEST_TIMER), callback);
  activity.stir();
  if (isOn) drive(timer);
  return timer;
}

/** @param {number} milliseconds @param {() => void} callback */
function ownTimer(milliseconds, callback) {
  isOwnTimer = true;
  const timer = /** @type {Timer} */ (setTimeout(callback, milliseconds));
  isOwnTimer = false;
  return timer;
}

/** @param {Timer} timer */
function drive(timer) {
  causes.follow();
  drives.add(timer);
  // Node is still making that timer, so ours must wait.
  if (drives.size === 1) process.nextTick(() => watcher ?? watch());
}

function watch() {
  watcher = ownTimer(1, advance).unref();
}

/** Runs as a timer, after those that the last jump has brought due. */
function advance() {
  const last = /** @type {Timer} */ (watcher);
  watcher = undefined;
  if (order) return catchUp(order, last);
  for (const timer of drives) if (timer._destroyed) drives.delete(timer);
  if (!drives.size || offsets.skipped > MAX_SKIPPED) {
    run = { stops: 0, began: offsets.skipped };
    return publish();
  }
  // One that keeps no process alive is a timeout or a heartbeat, and nobody's wait.
  const isWanted = [...drives].some((timer) => timer.hasRef());
  if (!(isWanted && activity.isAtRest(true))) return watch();
  if (until <= offsets.skipped) lead();
  const lateness = run.stops > EXACT_STOPS ? (offsets.skipped - run.began) * LATENESS : 0;
  const room = until > offsets.skipped ? Math.max(until - offsets.skipped, lateness) : 0;
  const distance = Math.min(
    room,
    distanceToTimer(lateness, (timer) => timer._repeat),
  );
  const jumped = jump(distance, last);
  link.sender.skipped += jumped / 1000;
  if (jumped) run.stops++;
}

/**
 * Stops at each timer on the way, so that one which counts its ticks misses none.
 * @param {NonNullable<typeof order>} given
 * @param {Timer} last
 */
function catchUp({ clock, answer }, last) {
  const behind = clock - offsets.skipped;
  if (behind > 0) {
    const nearest = distanceToTimer(behind, (timer) => timer._repeat);
    return void jump(Math.min(behind, Math.max(nearest, behind / EXACT_STOPS)), last);
  }
  order = undefined;
  const isAtRest = activity.isAtRest(false);
  if (!isAtRest) restingSince = offsets.skipped;
  const lateness = (offsets.skipped - restingSince) * FOLLOWERS_LATENESS;
  answer(offsets.skipped + (isAtRest ? distanceToTimer(lateness, timers.isHeartbeat) : 0));
  if (drives.size) watch();
}

/** @param {number} lateness @param {(timer: Timer) => boolean} mayBeLate */
function distanceToTimer(lateness, mayBeLate) {
  const now = timers.now();
  let nearest = Infinity;
  for (const timer of timers.pending()) {
    const least = mayBeLate(timer) ? lateness : 0;
    nearest = Math.min(nearest, Math.max(timers.deadline(timer) - now, least));
  }
  return nearest;
}

/** Gives how far it went. @param {number} wanted @param {Timer} last The timer that is running. */
function jump(wanted, last) {
  const distance = Math.ceil(wanted);
  // Node goes on firing timers for as long as they were due when it began. That spares us its
  // shortest sleep, which a library that counts ticks would make us take hundreds of times.
  const began = timers.deadline(last);
  const isSpurt = timers.now() - began <= SPURT && distance > SPURT;
  // With the same duration as the last, it would run at once.
  const justAfter = distance + (distance + 1 === last._idleTimeout ? 2 : 1);
  watcher = ownTimer(Math.min(isSpurt ? justAfter : distance || 1, LONGEST_TIMER), advance).unref();
  const jumped = isSpurt ? timers.deadline(watcher) - began : distance;
  skip(jumped);
  return jumped;
}

/** @param {number} milliseconds */
function skip(milliseconds) {
  if (milliseconds <= 0) return;
  offsets.skipped += milliseconds;
  timers.shift(Math.round(milliseconds));
}

function lead() {
  const reply = peers.lead(offsets.skipped);
  skip(reply.clock - offsets.skipped);
  until = reply.until;
}

/** The peers must catch up before they hear from this process, and may then have other plans. */
function publish() {
  if (peers.areBehind(offsets.skipped)) lead();
  until = 0;
}

/** @type {import("./peers.cjs").Follow} */
function follow(clock, hurry, answer) {
  if (clock || hurry) causes.follow();
  order = { clock, answer };
  until = 0;
  if (hurry) drive(ownTimer(hurry, () => {}));
  if (!watcher) watch();
}

function beginCall() {
  isBackingOff = false;
  if (!isOn) return;
  peers.join(follow);
  publish();
}

/** @template T @param {() => T} action Blocks this thread. */
function blocking(action) {
  const hadJoined = peers.leave();
  try {
    return action();
  } finally {
    if (hadJoined) {
      lead();
      peers.join(follow);
    }
  }
}

module.exports = {
  after,
  beginCall,
  blocking,
  expectBackoff() {
    isBackingOff = isOn;
  },
  expectNoBackoff() {
    isBackingOff = false;
  },
  holdFor: activity.holdFor,
  install,
  isVirtual: () => isOn,
  publish,
  sleep,
};
