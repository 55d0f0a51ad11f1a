// The programs that the agent starts.
"use strict";

const childProcess = require("node:child_process");
const activity = require("./activity.cjs");
const clock = require("./clock.cjs");
const { patch } = require("./patching.cjs");

const HANDSHAKE = /^\s*\{(?=.*"jsonrpc")(?=.*"method"\s*:\s*"(initialize|server\/discover)")/;

/** @param {InstanceType<typeof import("./effects.cjs").Guard>} [guard] */
function install(guard) {
  patch(childProcess.ChildProcess.prototype, "spawn", (spawn, child, [options]) => {
    const guarded = guard?.program(child, options);
    const result = spawn.call(child, { ...(guarded?.options ?? options) });
    if (!child.pid) return result;
    if (clock.isVirtual()) activity.noteProgram(child);
    onFirstInput(child, (text) => {
      const isServer = HANDSHAKE.test(text);
      guarded?.judge(isServer);
      if (isServer) require("./mcp_door.cjs").takeOver(child, options, spawn);
    });
    return result;
  });
  for (const name of ["spawnSync", "execSync", "execFileSync"]) {
    patch(childProcess, name, (run, self, args) => {
      guard?.blockingProgram(args);
      return clock.blocking(() => run.apply(self, args));
    });
  }
}

/**
 * An MCP server is known by what it is first told, whichever client tells it.
 * @param {childProcess.ChildProcess} child @param {(text: string) => void} listener
 */
function onFirstInput(child, listener) {
  const { stdin, stdout } = child;
  let isKnown = false;
  /** @param {unknown} data */
  const hear = (data) => {
    if (isKnown) return;
    isKnown = true;
    listener(data instanceof Uint8Array ? Buffer.from(data).toString() : String(data));
  };
  if (!(stdin && stdout)) return hear("");
  patch(stdin, "write", (write, self, args) => {
    hear(args[0]);
    return write.apply(self, args);
  });
  child.prependOnceListener("exit", () => hear(""));
  stdin.prependOnceListener("finish", () => hear(""));
}

module.exports = { install };
