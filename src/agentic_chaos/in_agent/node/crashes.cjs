// An error that nothing caught, as the link carries it.
"use strict";

const { inspect } = require("node:util");
const stack = require("./stack.cjs");

/** @type {{error: unknown} | undefined} */
let uncaught;
/** @type {string[]} */
let lastCall = [];

/** Rejections that nothing handles come this way too. */
function install() {
  process.on("uncaughtExceptionMonitor", (error) => {
    const isHandled =
      process.listenerCount("uncaughtException") || process.hasUncaughtExceptionCaptureCallback();
    uncaught = isHandled ? undefined : { error };
  });
}

/** The error that is ending this process, if any. */
function fatal() {
  const crash = uncaught && describe(uncaught.error);
  return crash ? { ...crash, stack: crash.stack.length ? crash.stack : lastCall } : null;
}

/**
 * A library's error often has no line of the agent's. The launcher then names that of the call
 * which it broke, and for a service's client that would be a line of the service.
 * @param {string[]} lines Empty if the launcher knows of the call.
 */
function noteCall(lines) {
  lastCall = lines;
}

/** @param {any} error */
function describe(error) {
  // Many classes leave their name at "Error".
  const type = (error?.name !== "Error" && error?.name) || error?.constructor?.name || "Error";
  const traceback = inspect(error);
  const message = String(error?.message ?? traceback);
  return { type: String(type), message, stack: stack.linesIn(traceback), traceback };
}

module.exports = { describe, fatal, install, noteCall };
