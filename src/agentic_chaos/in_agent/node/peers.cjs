// The other processes on this run's clock. Times are the milliseconds skipped so far.
"use strict";

const link = require("./link.cjs");

/** @typedef {(clock: number, hurry: number, answer: (until: number) => void) => void} Follow */

/** @type {InstanceType<typeof link.Connection> | undefined} */
let following;
let shared = 0;

/** From now on, `follow` is called whenever another process leads. @param {Follow} follow */
function join(follow) {
  if (following) return;
  const connection = new link.Connection(({ clock, hurry = 0 }) => {
    shared = Math.max(shared, 1000 * clock);
    follow(shared, 1000 * hurry, (until) => {
      if (following !== connection) return;
      try {
        connection.send("follow", { until: until / 1000 });
      } catch {
        // The run is over.
      }
    });
  });
  following = connection;
  connection.send("join");
}

/** A thread that blocks could not answer, and would stop the clock for all. */
function leave() {
  const hadJoined = Boolean(following);
  following?.close();
  following = undefined;
  return hadJoined;
}

/**
 * Has the others catch up. Gives where the clock is, and how far they let it go.
 * @param {number} clock
 */
function lead(clock) {
  const reply = link.ask("lead", { clock: clock / 1000 }) ?? { clock: 0, until: null };
  shared = Math.max(clock, 1000 * reply.clock);
  return { clock: shared, until: 1000 * (reply.until ?? Infinity) };
}

/** @param {number} clock */
function areBehind(clock) {
  return clock > shared;
}

module.exports = { areBehind, join, lead, leave };
