// Carries out the engine's steps for one HTTP request. docs/link.md says what each means.
"use strict";

const { constants } = require("node:os");
const causes = require("./causes.cjs");
const clock = require("./clock.cjs");
const link = require("./link.cjs");
const serving = require("./serving.cjs");
const variables = require("./variables.cjs");

const HOP_BY_HOP = /^(connection|keep-alive|transfer-encoding|expect)$/i;
const FRAMING = /^(content-length|transfer-encoding)$/i;
const UNTOUCHED = [{ type: "send" }, { type: "relay", keep: 0 }];

/**
 * @typedef {import("node:http").IncomingMessage} IncomingMessage
 * @typedef {[string, string][]} Headers
 * @typedef {{method: string, url: string, headers: Headers, body: Buffer, origin: string}} Request
 * @typedef {object} Client The client's end of a connection, and its way to the real server.
 * @property {import("node:net").Socket} socket
 * @property {(url: string, options: object) => import("node:http").ClientRequest} send
 */

/** @type {Set<Exchange>} */
const open = new Set();

class Exchange {
  #request;
  #client;
  #answer;
  #left = new AbortController();
  /** @type {InstanceType<typeof link.Connection> | undefined} Only while the engine awaits us. */
  #connection;
  #isUntouched = false;
  #wasHit = false;
  #hasLeftTheMachine = true;
  /** @type {IncomingMessage | undefined} */
  #real;
  /** @type {AsyncIterator<Buffer> | undefined} */
  #chunks;
  /** @type {Buffer[] | undefined} */
  #relayed;
  #finish = () => {
    this.#answer.headersSent ? this.#answer.end() : this.#answer.destroy();
  };

  /** @param {Request} request @param {Client} client @param {import("node:http").ServerResponse} answer */
  constructor(request, client, answer) {
    this.#request = request;
    this.#client = client;
    this.#answer = answer;
    answer.sendDate = false;
    answer.once("close", () => this.abandon());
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
      this.#real?.destroy();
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
    clock.beginCall();
    this.#connection = link.take();
    open.add(this);
    const request = { type: "request", ...this.#request };
    const flags = { virtual_time: clock.isVirtual(), borrows_origin: true };
    const steps = this.#tell("open", { request, ...flags });
    this.#isUntouched = !steps.length;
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
  async #send({ method, url, headers, body }) {
    this.#real?.destroy();
    const isFramed = body.length || headers.some(([name]) => FRAMING.test(name));
    const length = isFramed ? ["content-length", String(body.length)] : [];
    const sent = [...without(without(headers, HOP_BY_HOP), FRAMING).flat(), ...length];
    const options = { method, headers: sent, signal: this.#left.signal };
    this.#hasLeftTheMachine = false;
    const context = { isRealCall: !this.#isUntouched };
    const call = causes.within(context, () => this.#client.send(url, options));
    call.once("socket", (socket) => this.#whenConnected(socket));
    /** @type {IncomingMessage} */
    const real = await new Promise((resolve, reject) => {
      call.on("response", resolve).on("error", reject).end(body);
    });
    this.#real = real.on("error", () => {}); // The next read reports it.
    this.#chunks = real[Symbol.asyncIterator]();
    if (this.#isUntouched) serving.answered(real.statusCode ?? 0);
    return { type: "head", status: real.statusCode, headers: pairs(real.rawHeaders) };
  }

  /** @param {any} socket */
  #whenConnected(socket) {
    const connected = () => {
      this.#hasLeftTheMachine = true;
    };
    if (socket.encrypted && !socket._secureEstablished) socket.once("secureConnect", connected);
    else if (socket.connecting) socket.once("connect", connected);
    else if (!socket.destroyed) connected();
  }

  /** @returns {Promise<Buffer>} */
  async #read() {
    return (await this.#realWork(this.#chunks?.next()))?.value ?? Buffer.alloc(0);
  }

  /** @param {number} keep */
  async #relay(keep) {
    const { statusCode = 0, statusMessage, rawHeaders = [] } = this.#real ?? {};
    this.#begin(statusCode, pairs(rawHeaders), statusMessage);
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
  #respond({ status, headers, body }) {
    /** @type {Headers} */
    const length = status === 204 || status === 304 ? [] : [["content-length", `${body.length}`]];
    this.#begin(status, [...without(headers, FRAMING), ...length]);
    this.#answer.write(body);
  }

  /** @param {number} status @param {Headers} headers @param {string} [reason] */
  #begin(status, headers, reason) {
    this.#answer.writeHead(status, reason, without(headers, HOP_BY_HOP).flat());
    this.#answer.write(Buffer.alloc(0)); // Unlike flushHeaders, this keeps a header's bytes as they are.
    this.#answer.socket?.uncork();
  }

  /** The clock stands still for it, unless it is for a process on the same clock. @template T @param {T} work */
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
    if (error && !this.#left.signal.aborted) this.#client.socket.destroy(error);
    this.#answer.socket?.end();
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

/** Node's error for a connection that could not be opened. @param {string} why @param {string} url */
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

/** @param {string[]} raw @returns {Headers} */
function pairs(raw) {
  return Array.from({ length: raw.length / 2 }, (_, n) => [raw[2 * n], raw[2 * n + 1]]);
}

/** @param {Headers} headers @param {RegExp} names */
function without(headers, names) {
  return headers.filter(([name]) => !names.test(name));
}

function abandonAll() {
  for (const exchange of open) exchange.abandon();
}

module.exports = { Exchange, abandonAll, pairs };
