// What a server in this process does: where it listens, and when it answers with an error.
"use strict";

const { subscribe } = require("node:diagnostics_channel");
const net = require("node:net");
const causes = require("./causes.cjs");
const clock = require("./clock.cjs");
const crashes = require("./crashes.cjs");
const link = require("./link.cjs");
const { patch } = require("./patching.cjs");
const stack = require("./stack.cjs");

const PRINTED_ERROR = /^([\w.]+)(?: \[\w+\])?: (.*)[\s\S]*\n {4}at /;

function install() {
  let isWatching = false;
  patch(net.Server.prototype, "listen", (listen, server, args) => {
    if (!isWatching) watchAnswers();
    isWatching = true;
    server.prependOnceListener("listening", () => {
      const { address: host, port } = server.address() ?? {};
      if (port) link.ask("listening", { host, port });
    });
    return listen.apply(server, args);
  });
}

function watchAnswers() {
  subscribe("http.server.request.start", (/** @type {any} */ { server, response }) => {
    if (!server.listening) return; // It is our own.
    causes.enter({ answer: response });
    response.once("close", () => {
      answered(response.statusCode);
      clock.expectNoBackoff();
    });
  });
  patch(console, "error", (print, self, args) => {
    noteEscape(args);
    return print.apply(self, args);
  });
}

/**
 * Every framework catches what escapes a handler, logs it and answers 500. So it is known by that
 * answer, and by being logged with no code of the agent's in between.
 * @param {unknown[]} logged
 */
function noteEscape(logged) {
  const { answer } = causes.context();
  const crash = answer && logged.map(asCrash).find(Boolean);
  if (!crash || stack.isCalledByOwn(causes.here())) return;
  const report = () => answer.statusCode >= 500 && link.ask("escaped", { crash });
  answer.headersSent ? report() : answer.prependOnceListener("finish", report);
}

/** @param {unknown} value */
function asCrash(value) {
  if (value instanceof Error) return crashes.describe(value);
  const [traceback, type, message] = (typeof value === "string" && PRINTED_ERROR.exec(value)) || [];
  return traceback && { type, message, where: stack.placeIn(String(value)), traceback: value };
}

/** @param {number} status */
function answered(status) {
  if (status >= 400) link.ask("answered", { status });
}

module.exports = { answered, install };
