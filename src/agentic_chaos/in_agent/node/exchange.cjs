// Carries out the engine's steps for one HTTP request. docs/link.md says what each means.
"use strict";

const { constants } = require("node:os");
const causes = require("./causes.cjs");
const clock = require("./clock.cjs");
const crashes = require("./crashes.cjs");
const link = require("./link.cjs");
const serving = require("./serving.cjs");
const testRunners = require("./test_runners.cjs");
const variables = require("./variables.cjs");

const HOP_BY_HOP = /^(connection|keep-alive|transfer-encoding|expect)$/i;
const FRAMING = /^(content-length|transfer-encoding)$/i;
const UNTOUCHED = [{ type: "send" }, { type: "relay", keep: 0 }];

/**
 * @typedef {[string, string][]} Headers
 * @typedef {import("./stack.cjs").Trail} Trail
 * @typedef {{method: string, url: string, headers: Headers, body: Buffer} & Trail} Request
 * @typedef {import("node:stream").Readable} Readable
 * @typedef {{status: number, reason?: string, headers: Headers, body: Readable}} Reply
 * @typedef {object} Port What a door gives us of one request.
 * @property {import("node:stream").Writable & {headersSent: boolean}} answer
 * @property {(status: number, headers: Headers, reason?: string) => Promise<void> | void} begin
 * @property {(error?: Error) => void} break Ends the connection, or fails it with that error.
 * @property {(request: Request, signal: AbortSignal, onOpen: () => void) => Promise<Reply>} send
 */

/** @type {Set<Exchange>} */
const open = new Set();

class Exchange {
  #request;
  #port;
  #answer;
  #left = new AbortController();
  /** @type {InstanceType<typeof link.Connection> | undefined} Only while the engine awaits us. */
  #connection;
  #isUntouched = false;
  #wasHit = false;
  #hasLeftTheMachine = true;
  /** @type {Reply | undefined} */
  #real;
  /** @type {AsyncIterator<Buffer> | undefined} */
  #chunks;
  /** @type {Buffer[] | undefined} */
  #relayed;
  #finish = () => {
    this.#answer.headersSent ? this.#answer.end() : this.#port.break();
  };

  /** @param {Request} request @param {Port} port */
  constructor(request, port) {
    this.#request = request;
    this.#port = port;
    this.#answer = port.answer.once("close", () => this.abandon());
  }

  async run() {
    try {
      for (let steps = this.#open(); steps.length; ) {
        let result;
        for (const step of steps) result = await this.#carryOut(step);
        steps = this.#connection ? this.#tell("send", { result }) : [];
      }
      this.#finish();
    } catch (/** @type {any} */ error) {
      this.#fail(error);
    } finally {
      this.#real?.body.destroy();
      if (this.#wasHit) clock.expectBackoff();
    }
  }

  /** The client has gone, or its process is ending. */
  abandon() {
    this.#interrupt("closed", "");
    this.#left.abort();
  }

  #open() {
    variables.reportChanges();
    testRunners.reportIfTesting();
    clock.beginCall();
    this.#connection = link.take();
    open.add(this);
    const request = { type: "request", ...this.#request };
    const flags = { virtual_time: clock.isVirtual(), borrows_origin: true };
    const steps = this.#tell("open", { request, ...flags });
    this.#isUntouched = !steps.length;
    crashes.noteCall(this.#isUntouched ? this.#request.stack : []);
    return this.#isUntouched ? UNTOUCHED : steps;
  }

  /** @param {string} topic @param {object} fields @returns {any[]} */
  #tell(topic, fields) {
    const connection = this.#connection;
    this.#connection = undefined;
    const { steps, ended } = connection?.ask(topic, fields) ?? { steps: [], ended: true };
    if (ended) {
      connection?.release();
      open.delete(this);
    } else {
      this.#connection = connection;
    }
    return steps;
  }

  /** @param {any} step */
  async #carryOut(step) {
    const { signal } = this.#left;
    signal.throwIfAborted();
    switch (step.type) {
      case "send":
        return this.#realWork(this.#send(step.request ?? this.#request));
      case "read":
        return this.#read();
      case "relay":
        return this.#relay(step.keep);
      case "respond":
        return this.#respond(step.response);
      case "begin":
        return this.#begin(step.head.status, without(step.head.headers, FRAMING));
      case "emit":
        this.#answer.write(step.data);
        return null;
      case "wait":
        return clock.sleep(step.seconds ?? Infinity, signal);
      case "stall":
        return clock.sleep(step.limit ?? Infinity, signal);
      case "drop":
        this.#finish = () => this.#break(step.before && notOpened(step.before, this.#request.url));
        return null;
      case "hit":
        this.#wasHit = true;
        return clock.expectBackoff();
      default:
        return link.reportBug(`${step.type} is out of place here`);
    }
  }

  /** @param {Request} request */
  async #send(request) {
    this.#real?.body.destroy();
    const isFramed = request.body.length || request.headers.some(([name]) => FRAMING.test(name));
    const headers = without(without(request.headers, HOP_BY_HOP), FRAMING);
    if (isFramed) headers.push(["content-length", String(request.body.length)]);
    this.#hasLeftTheMachine = false;
    const real = await causes.within({ isRealCall: !this.#isUntouched }, () =>
      this.#port.send({ ...request, headers }, this.#left.signal, () => {
        this.#hasLeftTheMachine = true;
      }),
    );
    this.#real = real;
    real.body.on("error", () => {}); // The next read reports it.
    this.#chunks = real.body[Symbol.asyncIterator]();
    if (this.#isUntouched) serving.answered(real.status);
    return { type: "head", status: real.status, headers: real.headers };
  }

  /** @returns {Promise<Buffer>} */
  async #read() {
    return (await this.#realWork(this.#chunks?.next()))?.value ?? Buffer.alloc(0);
  }

  /** @param {number} keep */
  async #relay(keep) {
    const { status = 0, reason, headers = [] } = this.#real ?? {};
    await this.#begin(status, headers, reason);
    this.#relayed = [];
    for (let room = keep, data = await this.#read(); data.length; data = await this.#read()) {
      room -= data.length;
      if (room < 0) this.#relayed = undefined;
      this.#relayed?.push(data);
      this.#answer.write(data);
    }
    return this.#received();
  }

  /** @param {{status: number, headers: Headers, body: Buffer}} response */
  async #respond({ status, headers, body }) {
    /** @type {Headers} */
    const length = status === 204 || status === 304 ? [] : [["content-length", `${body.length}`]];
    await this.#begin(status, [...without(headers, FRAMING), ...length]);
    this.#answer.write(body);
  }

  /** @param {number} status @param {Headers} headers @param {string} [reason] */
  #begin(status, headers, reason) {
    return this.#port.begin(status, without(headers, HOP_BY_HOP), reason);
  }

  /**
   * The clock stands still for it, unless it is for a process on the same clock.
   * @template T
   * @param {T} work
   */
  #realWork(work) {
    return this.#isUntouched ? work : clock.holdFor(work);
  }

  /** @param {any} error */
  #fail(error) {
    link.reportSlip(error);
    const cause = this.#hasLeftTheMachine ? "error" : "unreachable";
    this.#interrupt(cause, `${error.name}: ${error.message || error.code}`);
    // Each library has its own error for a connection that just ended.
    this.#break(!this.#hasLeftTheMachine || error.syscall ? error : undefined);
  }

  /** @param {Error} [error] */
  #break(error) {
    if (!this.#left.signal.aborted) this.#port.break(error);
  }

  /** @param {string} cause @param {string} message */
  #interrupt(cause, message) {
    try {
      this.#tell("throw", { cause, message, received: this.#received() });
    } catch {
      // The launcher is gone, and the call has failed anyway.
    }
  }

  #received() {
    return this.#relayed ? Buffer.concat(this.#relayed) : null;
  }
}

/**
 * Node's error for a connection that could not be opened.
 * @param {string} why
 * @param {string} url
 */
function notOpened(why, url) {
  const { hostname, port, protocol } = new URL(url);
  if (why === "unresolved") {
    const fields = { errno: -3008, code: "ENOTFOUND", syscall: "getaddrinfo", hostname };
    return Object.assign(new Error(`getaddrinfo ENOTFOUND ${hostname}`), fields);
  }
  const place = { address: hostname, port: Number(port) || (protocol === "https:" ? 443 : 80) };
  const fields = { errno: -constants.errno.ECONNREFUSED, code: "ECONNREFUSED", syscall: "connect" };
  return Object.assign(new Error(`connect ECONNREFUSED ${hostname}:${place.port}`), fields, place);
}

/** @param {Headers} headers @param {RegExp} names */
function without(headers, names) {
  return headers.filter(([name]) => !names.test(name));
}

function abandonAll() {
  for (const exchange of open) exchange.abandon();
}

module.exports = { Exchange, abandonAll };
