// The door in any MCP client's stdio transport. The launcher reads the messages; we carry bytes.
"use strict";

const { ChildProcess } = require("node:child_process");
const { constants } = require("node:os");
const { clearTimeout, setImmediate } = require("node:timers");
const { MessageChannel } = require("node:worker_threads");
const causes = require("./causes.cjs");
const clock = require("./clock.cjs");
const link = require("./link.cjs");
const stack = require("./stack.cjs");

const NOTHING = Buffer.alloc(0);

/** Looks like the running server, though the real one may never be started. */
class StandIn {
  #child;
  #options;
  #spawn;
  #exit;
  #connection = new link.Connection();
  #alive = new MessageChannel().port1;
  /** @type {any} */
  #real;
  /** @type {NodeJS.Timeout | undefined} */
  #timer;
  /** @type {(() => void) | undefined} */
  #release;
  #isOver = false;

  /** @param {any} child @param {any} options @param {Function} spawn */
  constructor(child, options, spawn) {
    this.#child = child;
    this.#options = options;
    this.#spawn = spawn;
    const handle = child._handle;
    this.#exit = handle.onexit;
    // It has only just been started, with our hooks in it, and has been told nothing.
    handle.onexit = () => {};
    handle.kill(constants.signals.SIGKILL);
    for (const stream of [child.stdout, child.stderr].filter(Boolean)) {
      stream._handle.readStop();
      stream._read = () => {};
    }
    this.#alive.ref();
    Object.assign(child, {
      kill: this.#kill.bind(this),
      ref: () => this.#alive.ref(),
      unref: () => this.#alive.unref(),
    });
    Object.assign(child.stdin, {
      _writev: null,
      /** @param {any} data @param {BufferEncoding} encoding @param {Function} done */
      _write: (data, encoding, done) => done(this.#fromClient(Buffer.from(data, encoding))),
      /** @param {Function} done */
      _final: (done) => done(this.#fromClient(NOTHING)),
    });
    const { args, cwd, envPairs } = options;
    const server = { command: args, settings: `${cwd} ${envPairs}` };
    this.#tell({ ...server, virtual_time: clock.isVirtual() });
  }

  /** @param {Buffer} data */
  #fromClient(data) {
    clock.beginCall();
    this.#tell({ from_client: data, stack: stack.leadingTo(causes.here()).stack });
  }

  /** @param {object} news */
  #tell(news) {
    if (this.#isOver) return;
    try {
      this.#obey(this.#connection.ask("mcp", { now: performance.now() / 1000, ...news }));
    } catch (error) {
      link.reportSlip(error);
      this.#end(1);
    }
  }

  /** @param {any} reply */
  #obey({ orders, wait, awaits_server, hit }) {
    clearTimeout(this.#timer);
    if (wait !== null) this.#timer = clock.after(wait, () => this.#tell({}));
    if (hit) clock.expectBackoff();
    this.#release?.();
    if (awaits_server) clock.holdFor(new Promise((done) => (this.#release = () => done(null))));
    for (const { order, data } of orders) {
      if (order === "start") this.#start();
      else if (order === "write") this.#real.stdin?.write(data);
      else if (order === "close") this.#real.stdin?.end();
      else if (order === "show") setImmediate(() => this.#show(data));
    }
  }

  /** @param {Buffer} data Empty once the connection is over. */
  #show(data) {
    const real = this.#real;
    if (this.#isOver) return;
    if (data.length) return void this.#child.stdout.push(data);
    // A client hears of a lost connection only by the end of the process.
    real?.stdin?.end();
    this.#end(real?.exitCode ?? (this.#child.stdin.writableEnded ? 0 : 1));
  }

  #start() {
    // Without our hooks: what a server does to answer a call is part of that call.
    const kept = this.#options.envPairs.filter((/** @type {string} */ pair) => {
      return !pair.startsWith("AGENTIC_CHAOS_");
    });
    const envPairs = [...kept, "AGENTIC_CHAOS_MCP_SERVER=1"];
    const real = /** @type {any} */ (new ChildProcess());
    this.#real = real.on("error", () => {});
    this.#spawn.call(real, { ...this.#options, envPairs });
    real.stdin?.on("error", () => {});
    real.stderr?.on("data", (/** @type {Buffer} */ data) => {
      if (!this.#isOver) this.#child.stderr.push(data);
    });
    real.stdout?.on("data", (/** @type {Buffer} */ data) => this.#tell({ from_server: data }));
    real.once("close", () => this.#tell({ from_server: NOTHING }));
  }

  /** @param {NodeJS.Signals | number} signal */
  #kill(signal = "SIGTERM") {
    if (signal === 0 || this.#isOver) return !this.#isOver;
    this.#child.killed = true;
    this.#real?.kill(signal);
    setImmediate(() => this.#end(0, typeof signal === "string" ? signal : "SIGTERM"));
    return true;
  }

  /** @param {number} code */
  #end(code, signal = "") {
    if (this.#isOver) return;
    this.#isOver = true;
    clearTimeout(this.#timer);
    this.#release?.();
    this.#connection.close();
    this.#alive.close();
    for (const stream of [this.#child.stdout, this.#child.stderr]) stream?.push(null);
    this.#exit(code, signal);
  }
}

/** @param {ChildProcess} child @param {object} options @param {Function} spawn */
function takeOver(child, options, spawn) {
  return new StandIn(child, options, spawn);
}

module.exports = { takeOver };
