// An error that nothing caught, as the link carries it.
"use strict";

const { inspect } = require("node:util");
const stack = require("./stack.cjs");

/** @type {{error: unknown} | undefined} */
let uncaught;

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
  return uncaught ? describe(uncaught.error) : null;
}

/** @param {any} error */
function describe(error) {
  // Many classes leave their name at "Error".
  const type = (error?.name !== "Error" && error?.name) || error?.constructor?.name || "Error";
  const traceback = inspect(error);
  const message = String(error?.message ?? traceback);
  return { type: String(type), message, where: stack.placeIn(traceback), traceback };
}

module.exports = { describe, fatal, install };
