// The door in node:http and node:https, and so in axios, got, node-fetch and the AWS SDK.
"use strict";

const http = require("node:http");
const causes = require("./causes.cjs");
const link = require("./link.cjs");
const { patch } = require("./patching.cjs");
const stack = require("./stack.cjs");

const adopted = new WeakSet();
let isSendingForReal = false;

/** An agent may be of any class, so each is met as a request takes it on. */
function install() {
  Object.defineProperty(http.ClientRequest.prototype, "agent", {
    configurable: true,
    set(value) {
      const own = { value, writable: true, enumerable: true, configurable: true };
      Object.defineProperty(this, "agent", own);
      if (!value) process.nextTick(reportUpgrade, this);
      if (typeof value?.addRequest !== "function" || adopted.has(value)) return;
      adopted.add(value);
      patch(value, "addRequest", (addRequest, agent, [request, options, ...rest]) =>
        isSendingForReal || !options?.port || options.socketPath
          ? addRequest.call(agent, request, options, ...rest)
          : divert(agent, request, options),
      );
    },
  });
}

/** WebSocket clients open their own connections. @param {http.ClientRequest} request */
function reportUpgrade(request) {
  const [host, upgrade] = ["host", "upgrade"].map((name) => request.getHeader(name));
  if (upgrade) link.ask("upgrading", { url: `${request.protocol}//${host}` });
}

/** @param {any} agent @param {http.ClientRequest} request @param {any} options */
function divert(agent, request, options) {
  const { protocol } = request;
  const host = options.host.includes(":") ? `[${options.host}]` : options.host;
  const socket = require("./front.cjs").connect({
    base: new URL(`${protocol}//${host}:${options.port}`).origin,
    trail: stack.leadingTo(causes.here()),
    send(own) {
      // The client's own socket has its timeouts.
      const whole = { ...options, agent, protocol, timeout: 0, ...own };
      isSendingForReal = true;
      try {
        return (protocol === "https:" ? require("node:https") : http).request(whole);
      } finally {
        isSendingForReal = false;
      }
    },
  });
  socket.once("free", () => socket.destroy());
  const timeout = options.timeout ?? agent.options?.timeout;
  if (timeout) socket.setTimeout(timeout);
  request.onSocket(socket);
}

module.exports = { install };
