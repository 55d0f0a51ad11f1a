// Whether real work is going on, in which case the clock must not jump.
"use strict";

const net = require("node:net");
const causes = require("./causes.cjs");
const link = require("./link.cjs");
const { patch } = require("./patching.cjs");
const { realNow } = require("./time_of_day.cjs");

/** How long a peer, such as a database, gets to answer what was written to it. */
const REPLY_MILLISECONDS = 1_000;
const OWN_DOING = new Set(["Timeout", "TickObject", "Microtask"]);
const UNFINISHED = /Req|ConnectWrap|Immediate/;

/** After this long, work that we cannot see into counts as idle. */
const patience = 1000 * Number(process.env.AGENTIC_CHAOS_PATIENCE);
/** @type {Map<net.Socket, {at: number, read: number}>} */
const asked = new Map();
/** @type {Map<object, number>} The programs and workers that owe an answer, and since when. */
const owing = new Map();
let holds = 0;
/** @type {"stirred" | "settling" | "still"} */
let state = "stirred";
/** @type {number | undefined} */
let busySince;

/** @param {() => void} beforeWrite */
function install(beforeWrite) {
  causes.observers.push((type) => OWN_DOING.has(type) || stir());
  process.on("worker", (worker) => follow(worker, "postMessage"));
  patch(net.Socket.prototype, "_writeGeneric", (write, socket, args) => {
    if (!socket._isStdio) {
      beforeWrite();
      stir();
      // An answer asks for nothing, and a server on our clock holds it back by itself.
      const isQuestion = !(socket.server || socket._httpMessage);
      if (isQuestion) asked.set(socket, { at: realNow(), read: socket.bytesRead });
    }
    return write.apply(socket, args);
  });
}

function stir() {
  state = "stirred";
}

/** @template T @param {T} work A real send or read. */
async function holdFor(work) {
  holds++;
  try {
    return await work;
  } finally {
    holds--;
    stir();
  }
}

/**
 * One that is fed on its stdin is a server, and `asked` has its requests.
 * @param {import("node:child_process").ChildProcess} child
 */
function noteProgram(child) {
  follow(child, child.connected ? "send" : undefined);
  if (!child.stdin) return;
  patch(child.stdin, "write", (write, stdin, args) => {
    owing.delete(child);
    return write.apply(stdin, args);
  });
  child.stdin.once("finish", () => {
    if (child.exitCode === null && !child.signalCode) owing.set(child, realNow());
  });
}

/**
 * It is at work from its start, and from each message that it is sent, until it sends one or ends.
 * @param {import("node:events").EventEmitter} helper @param {string} [sending] Its method for that.
 */
function follow(helper, sending) {
  owing.set(helper, realNow());
  // A listener of ours would take messages that wait for the agent's.
  patch(helper, "emit", (emit, _, args) => {
    if (["message", "exit", "error"].includes(args[0])) {
      owing.delete(helper);
      stir();
    }
    return emit.apply(helper, args);
  });
  if (!sending) return;
  patch(helper, sending, (send, _, args) => {
    owing.set(helper, realNow());
    return send.apply(helper, args);
  });
}

/**
 * True only after a turn of the loop in which nothing began, so ask until it is.
 * @param {boolean} leading A follower does not wait for its children: one may be the leader.
 */
function isAtRest(leading) {
  if (holds) return false;
  if (leading && [...owing.values()].some((since) => realNow() - since < patience)) return false;
  if (state === "still") {
    busySince = undefined;
    return true;
  }
  busySince ??= realNow();
  if (state === "settling") state = "still";
  else if (state === "stirred" && hasSettled(leading)) state = "settling";
  return realNow() - busySince > patience;
}

/** @param {boolean} leading */
function hasSettled(leading) {
  for (const [socket, { at, read }] of asked) {
    const isOver = socket.destroyed || socket.bytesRead > read || !socket.readable;
    if (isOver || realNow() - at > REPLY_MILLISECONDS) asked.delete(socket);
  }
  if (asked.size || process.getActiveResourcesInfo().some((kind) => UNFINISHED.test(kind))) {
    return false;
  }
  // Only from outside can one see whether the thread pool or a child is at work.
  return !leading || link.ask("resting", { process: process.pid })?.rested !== false;
}

module.exports = { holdFor, install, isAtRest, noteProgram, stir };
