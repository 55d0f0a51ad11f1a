// Where the kernel cannot tell us: notices, and in trials refuses, work that is not HTTP.
"use strict";

const fs = require("node:fs");
const { isBuiltin } = require("node:module");
const net = require("node:net");
const { constants } = require("node:os");
const path = require("node:path");
const { setTimeout } = require("node:timers");
const { fileURLToPath } = require("node:url");
const causes = require("./causes.cjs");
const link = require("./link.cjs");
const { patch } = require("./patching.cjs");
const stack = require("./stack.cjs");

const { O_WRONLY, O_RDWR, O_CREAT } = fs.constants;
/** For each function, the arguments that name what it changes. */
const CHANGING = {
  ...{ open: [0], writeFile: [0], appendFile: [0], truncate: [0], mkdir: [0], mkdtemp: [0] },
  ...{ unlink: [0], rm: [0], rmdir: [0], rename: [0, 1], chmod: [0], chown: [0] },
  ...{ copyFile: [1], cp: [1], link: [1], symlink: [1] },
};

/** How long a program gets to turn out to be an MCP server. */
const HANDSHAKE_MILLISECONDS = 1_000;

class Guard {
  #blocking;
  /** @type {Set<(isServer: boolean) => void>} */
  #unjudged = new Set();

  /** @param {boolean} blocking */
  constructor(blocking) {
    this.#blocking = blocking;
  }

  install() {
    for (const [name, places] of Object.entries(CHANGING)) this.#watchFiles(name, places);
    patch(net.Socket.prototype, "connect", (connect, socket, args) => {
      const [first] = args.flat();
      const named = typeof first === "string" && !Number(first) ? first : first?.path;
      if (named) this.#check("socket", named);
      return connect.apply(socket, args);
    });
    patch(require("node:dgram").Socket.prototype, "send", (send, socket, args) => {
      this.#check("socket", "UDP");
      return send.apply(socket, args);
    });
    // These act from C, so loading one is all that we see of it.
    patch(process, "dlopen", (load, self, args) => {
      this.#check("library", path.basename(args[1]));
      return load.apply(self, args);
    });
    if (isBuiltin("node:sqlite")) this.#watchSqlite();
    process.once("exit", () => {
      for (const judge of this.#unjudged) judge(false);
    });
  }

  /** An error number if it is refused. @param {string} host @param {number} port */
  connection(host, port) {
    if (link.ask("connecting", { host, port })?.inside) return undefined;
    return this.#report("socket", `${host}:${port}`) ? -constants.errno.EPERM : undefined;
  }

  /**
   * An MCP server is no effect, but shows what it is only once started. So where programs are
   * refused, one that does nothing takes its place until `judge` is told.
   * @param {import("node:child_process").ChildProcess} child @param {any} options
   */
  program(child, options) {
    if (isHooked(options)) return undefined;
    const [where = ""] = stack.leadingTo(causes.here()).stack;
    /** @param {boolean} isServer */
    const judge = (isServer) => {
      if (!this.#unjudged.delete(judge) || isServer) return;
      if (this.#report("program", options.args.join(" "), where)) child.kill();
    };
    this.#unjudged.add(judge);
    if (!this.#blocking) return { options, judge };
    setTimeout(judge, HANDSHAKE_MILLISECONDS, false).unref();
    return { options: { ...options, file: "/bin/cat", args: ["cat"] }, judge };
  }

  /** @param {any[]} args */
  blockingProgram([program, rest]) {
    const words = [program, ...(Array.isArray(rest) ? rest : [])];
    this.#check("program", words.join(" "));
  }

  /** @param {string} name @param {number[]} places */
  #watchFiles(name, places) {
    /** @param {any[]} args */
    const refusal = (args) => {
      if (name === "open" && !isForWriting(args[1])) return undefined;
      const paths = places.flatMap((place) => pathOf(args[place]));
      if (name === "mkdir" && paths.every(fs.existsSync)) return undefined;
      const refused = paths.find((each) => this.#report("file", each));
      return refused && refusalOf(refused);
    };
    patch(fs, `${name}Sync`, (act, self, args) => {
      const error = refusal(args);
      if (error) throw error;
      return act.apply(self, args);
    });
    patch(fs, name, (act, self, args) => {
      const error = refusal(args);
      return error ? process.nextTick(args.at(-1), error) : act.apply(self, args);
    });
    patch(fs.promises, name, (act, self, args) => {
      const error = refusal(args);
      return error ? Promise.reject(error) : act.apply(self, args);
    });
  }

  #watchSqlite() {
    const { emitWarning } = process;
    // An agent that does not use it must not hear that it is experimental.
    process.emitWarning = () => {};
    const sqlite = require("node:sqlite");
    process.emitWarning = emitWarning;
    sqlite.DatabaseSync = new Proxy(sqlite.DatabaseSync, {
      construct: (Database, [name, ...rest], kind) => {
        const writes = name && name !== ":memory:" && !rest[0]?.readOnly;
        for (const each of writes ? pathOf(name) : []) this.#check("file", each);
        return Reflect.construct(Database, [name, ...rest], kind);
      },
    });
  }

  /** @param {string} kind @param {string} target */
  #check(kind, target) {
    if (this.#report(kind, target)) throw refusalOf(target);
  }

  /** Whether it is refused. @param {string} kind @param {string} target */
  #report(kind, target, where = stack.leadingTo(causes.here()).stack[0] ?? "") {
    const reply = link.ask("attempting", { kind, target, where, blocked: this.#blocking });
    return this.#blocking && reply?.matters !== false;
  }
}

/** A Node that gets our hooks reports for itself. @param {any} options */
function isHooked({ file, envPairs }) {
  const names = ["NODE_OPTIONS", "AGENTIC_CHAOS_LINK", "AGENTIC_CHAOS_HOOKS"];
  const inherits = names.every((name) => envPairs.includes(`${name}=${process.env[name]}`));
  return inherits && [process.execPath, "node"].includes(file);
}

/** @param {unknown} flags */
function isForWriting(flags) {
  if (typeof flags === "number") return Boolean(flags & (O_WRONLY | O_RDWR | O_CREAT));
  return typeof flags === "string" && /[wa+]/.test(flags);
}

/** A descriptor was judged when it was opened. @param {unknown} given */
function pathOf(given) {
  if (given instanceof URL) return [fileURLToPath(given)];
  return typeof given === "string" || Buffer.isBuffer(given) ? [path.resolve(`${given}`)] : [];
}

/** @param {string} target */
function refusalOf(target) {
  const message = `EPERM: agentic-chaos refused this in a trial (see --allow-effects), '${target}'`;
  return Object.assign(new Error(message), { code: "EPERM" });
}

module.exports = { Guard };
