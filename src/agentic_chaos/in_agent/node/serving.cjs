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

/** Where frameworks that print no errors publish them. */
const ERROR_CHANNELS = ["tracing:fastify.request.handler:error"];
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
    const { answer } = causes.context();
    if (answer && !stack.isCalledByOwn(causes.here())) noteEscape(answer, args);
    return print.apply(self, args);
  });
  for (const name of ERROR_CHANNELS) {
    subscribe(name, (/** @type {any} */ { error }) => {
      const { answer } = causes.context();
      if (answer) noteEscape(answer, [error]);
    });
  }
}

/**
 * Every framework catches what escapes a handler, reports it and answers 500. So it is known by
 * that report and that answer, with no code of the agent's behind either.
 * @param {import("node:http").ServerResponse} answer @param {unknown[]} reported
 */
function noteEscape(answer, reported) {
  const crash = reported.map(asCrash).find(Boolean);
  if (!crash) return;
  /** @param {number} status */
  const report = (status) => status >= 500 && link.ask("escaped", { crash });
  if (answer.headersSent) return void report(answer.statusCode);
  patch(answer, "writeHead", (writeHead, _, args) => {
    if (!stack.isCalledByOwn(causes.here())) report(args[0]);
    return writeHead.apply(answer, args);
  });
}

/** @param {unknown} value */
function asCrash(value) {
  if (value instanceof Error) return crashes.describe(value);
  const [traceback, type, message] = (typeof value === "string" && PRINTED_ERROR.exec(value)) || [];
  return traceback && { type, message, stack: stack.linesIn(String(value)), traceback: value };
}

/** @param {number} status */
function answered(status) {
  if (status >= 400) link.ask("answered", { status });
}

module.exports = { answered, install };
