// The door in undici, and so in fetch: Node's own copy, or any from npm.
"use strict";

const { subscribe } = require("node:diagnostics_channel");
const net = require("node:net");
const causes = require("./causes.cjs");
const { patch } = require("./patching.cjs");
const stack = require("./stack.cjs");

/** @typedef {(ready: (error: Error | null, socket?: net.Socket) => void) => void} Dial */

// Most of Node's HTTP code loads with it, which a process that makes no call need not pay for.
const front = () => require("./front.cjs");

/** @type {string | undefined} What undici is connecting to, within this tick. */
let wanted;
let isTlsPatched = false;

function install() {
  /** @type {WeakMap<object, InstanceType<typeof import("./causes.cjs").Cause>>} */
  const made = new WeakMap();
  subscribe("undici:request:create", (/** @type {any} */ { request }) => {
    made.set(request, causes.here());
  });
  subscribe("undici:client:sendHeaders", (/** @type {any} */ { request, socket }) => {
    const [route, cause] = [front().routes.get(socket), made.get(request)];
    if (route && cause) route.trail = stack.leadingTo(cause);
  });
  subscribe("undici:client:beforeConnect", (/** @type {any} */ { connectParams }) => {
    wanted = `${connectParams.protocol}//${connectParams.host}`;
    process.nextTick(() => {
      wanted = undefined;
    });
    if (connectParams.protocol === "https:" && !isTlsPatched) patchTls();
  });
  patch(net, "connect", (connect, _, args) => {
    const base = claim(args[0]);
    if (!base) return connect(...args);
    /** @type {Dial} */
    const dial = (ready) => ready(null, connect(args[0]));
    return announced(front().connect(front().dialling(base, dial)), "connect");
  });
}

function patchTls() {
  isTlsPatched = true;
  patch(require("node:tls"), "connect", (connect, _, args) => {
    const { routes, dialling } = front();
    const [given] = args;
    const options = { ...given, ALPNProtocols: ["http/1.1"], session: undefined };
    /** @type {any} */
    const tunnel = routes.get(given?.socket);
    if (tunnel) {
      /** @type {Dial} */
      const throughTunnel = (ready) =>
        tunnel.dial((/** @type {any} */ error, /** @type {any} */ socket) =>
          error ? ready(error) : ready(null, connect({ ...options, socket })),
        );
      const { hostname, port } = new URL(tunnel.base);
      routes.set(given.socket, dialling(`https://${hostname}:${port || 80}`, throughTunnel));
      return announced(given.socket, "secureConnect");
    }
    const base = claim(given);
    if (!base) return connect(...args);
    const route = dialling(base, (ready) => ready(null, connect(options)));
    return announced(front().connect(route), "secureConnect");
  });
}

/** A Unix socket is left to the sandbox. @param {any} options */
function claim(options) {
  const base = wanted;
  wanted = undefined;
  return options?.port && !options.path ? base : undefined;
}

/** @param {net.Socket} socket @param {string} event */
function announced(socket, event) {
  process.nextTick(() => socket.emit(event));
  return socket;
}

module.exports = { install };
