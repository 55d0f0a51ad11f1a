// This thread's connections to its launcher. They block, so that even an exit handler can use one.
"use strict";

const { readSync, writeSync } = require("node:fs");
const { Socket } = require("node:net");
const { threadId } = require("node:worker_threads");
const causes = require("./causes.cjs");
const frames = require("./frames.cjs");

const { connect } = Socket.prototype;
const { AGENTIC_CHAOS_LINK = "", AGENTIC_CHAOS_SERVICE, AGENTIC_CHAOS_HOOKS = "" } = process.env;
const [PORT, TOKEN] = AGENTIC_CHAOS_LINK.split("/");

/** What the launcher has asked for. */
const hooks = new Set(AGENTIC_CHAOS_HOOKS.split(" "));

/** Every message carries these. */
const sender = {
  // A worker has a clock of its own, and so counts as a process.
  pid: process.pid + threadId * 2 ** 32,
  service: AGENTIC_CHAOS_SERVICE === undefined ? undefined : Number(AGENTIC_CHAOS_SERVICE),
  skipped: 0,
};

/**
 * What the next message carries along. `ran` gives the counts of lines for a message's topic.
 * @type {{sources?: Record<string, string>, ran?: (topic: string) => object | undefined}}
 */
const news = {};

/** @type {Connection[]} */
const idle = [];

class Connection {
  #socket;
  #descriptor;

  /** @param {(reply: any) => void} [onReply] With it, replies come from the event loop. */
  constructor(onReply) {
    this.#socket = causes.unobserved(() => dial(onReply));
    const handle = /** @type {any} */ (this.#socket)._handle;
    handle.setBlocking(!onReply);
    this.#descriptor = handle.fd;
    this.#write(Buffer.from(TOKEN));
  }

  /** @param {string} topic @param {object} [fields] */
  send(topic, fields) {
    const ran = news.ran?.(topic);
    this.#write(frames.encode({ topic, ...sender, ran, sources: news.sources, ...fields }));
    news.sources = undefined;
  }

  /** Throws if the launcher is gone. @param {string} topic @param {object} [fields] */
  ask(topic, fields) {
    this.send(topic, fields);
    const header = this.#read(frames.HEADER_BYTES);
    const rest = this.#read(frames.sizeOf(header) - header.length);
    return frames.decode(Buffer.concat([header, rest]));
  }

  release() {
    idle.push(this);
  }

  close() {
    this.#socket.destroy();
  }

  /** @param {Buffer} data */
  #write(data) {
    for (let done = 0; done < data.length; ) {
      done += patiently(() => writeSync(this.#descriptor, data, done));
    }
  }

  /** @param {number} size */
  #read(size) {
    const data = Buffer.allocUnsafe(size);
    for (let done = 0; done < size; ) {
      const count = patiently(() => readSync(this.#descriptor, data, done, size - done, null));
      if (!count) throw new Error("agentic-chaos has closed the link.");
      done += count;
    }
    return data;
  }
}

/** @param {(reply: any) => void} [onReply] */
function dial(onReply) {
  let unread = Buffer.alloc(0);
  /** @param {number} count @param {Uint8Array} data */
  const callback = (count, data) => {
    unread = Buffer.concat([unread, data.subarray(0, count)]);
    if (unread.length === frames.sizeOf(unread)) {
      const reply = frames.decode(unread);
      unread = Buffer.alloc(0);
      onReply?.(reply);
    }
    return true;
  };
  const socket = new Socket(onReply && { onread: { buffer: Buffer.alloc(256), callback } });
  if (!onReply) socket.pause();
  // Given an address, Node would connect on a later tick. After a look-up, it does so at once.
  /** @type {import("node:net").LookupFunction} */
  const lookup = (_, __, found) => found(null, "127.0.0.1", 4);
  const options = { port: Number(PORT), host: "launcher", autoSelectFamily: false, lookup };
  Reflect.apply(connect, socket, [options]);
  return socket
    .on("error", () => {})
    .setNoDelay()
    .unref();
}

/** A signal may cut it short, and the connection may not be up yet. @param {() => number} move */
function patiently(move) {
  for (;;) {
    try {
      return move();
    } catch (/** @type {any} */ error) {
      if (!["EINTR", "EAGAIN", "ENOTCONN"].includes(error.code)) throw error;
    }
  }
}

function take() {
  return idle.pop() ?? new Connection();
}

/**
 * The reply, or undefined if the launcher is gone.
 * @param {string} topic
 * @param {object} [fields]
 */
function ask(topic, fields) {
  try {
    const connection = take();
    const reply = connection.ask(topic, fields);
    connection.release();
    return reply;
  } catch {
    return undefined;
  }
}

/** @param {string} host @param {number} port */
function isAt(host, port) {
  return host === "127.0.0.1" && port === Number(PORT);
}

/** @param {any} error */
function reportBug(error) {
  ask("bug", { description: `The Node hook failed: ${error?.stack ?? error}` });
}

/** Of an error that may also be the network's. @param {unknown} error */
function reportSlip(error) {
  if (error instanceof TypeError || error instanceof ReferenceError) reportBug(error);
}

module.exports = { Connection, ask, hooks, isAt, news, reportBug, reportSlip, sender, take };
