// The server that every HTTP client in this process really talks to, over a pipe in memory.
"use strict";

const http = require("node:http");
const { buffer } = require("node:stream/consumers");
const { Exchange } = require("./exchange.cjs");
const { pairs, portFor } = require("./http1_port.cjs");
const link = require("./link.cjs");
const { pipe } = require("./pipe.cjs");

/**
 * @typedef {object} Route Where a client meant its connection to go.
 * @property {string} base The scheme, host and port.
 * @property {import("./stack.cjs").Trail} trail What led to its latest request.
 * @property {(options: http.RequestOptions) => http.ClientRequest} send Makes a real request there.
 */

/** @type {WeakMap<object, Route>} By the client's end. */
const routes = new WeakMap();

const server = http.createServer(
  { requireHostHeader: false, keepAliveTimeout: 0, maxHeaderSize: 1 << 20 },
  (incoming, answer) => {
    buffer(incoming).then(
      (body) => exchange(incoming, body, answer),
      () => {}, // The client left before it had sent it all.
    );
  },
);
server.maxHeadersCount = 0;
server.on("connect", tunnel).on("upgrade", upgrade);

/** The client's end of a new connection. @param {Route} route */
function connect(route) {
  const socket = pipe();
  routes.set(socket, route);
  server.emit("connection", socket.peer);
  return socket;
}

/** @param {http.IncomingMessage} incoming */
function clientOf(incoming) {
  const socket = /** @type {InstanceType<typeof import("./pipe.cjs").End>} */ (incoming.socket)
    .peer;
  const route = /** @type {Route} */ (routes.get(socket));
  const { method = "", url: target = "" } = incoming;
  // A proxy is asked for the whole URL.
  const base = target.startsWith("/") ? route.base : "";
  return { socket, route, method, target, base };
}

/**
 * @param {http.IncomingMessage} incoming
 * @param {Buffer} body
 * @param {http.ServerResponse} answer
 */
function exchange(incoming, body, answer) {
  const { socket, route, method, target, base } = clientOf(incoming);
  const headers = pairs(incoming.rawHeaders);
  const request = { method, url: base + target, headers, body, ...route.trail };
  /** @param {string} url @param {object} options */
  const send = (url, options) => route.send({ ...options, path: url.slice(base.length) });
  if (!answer.destroyed) new Exchange(request, portFor(answer, socket, send)).run();
}

/**
 * A client asks its proxy for a tunnel. The real one is opened only for a real call.
 * @param {http.IncomingMessage} incoming @param {import("node:stream").Duplex} far
 */
function tunnel(incoming, far) {
  const { socket, route, method, target } = clientOf(incoming);
  /** @type {import("./undici_door.cjs").Dial} */
  const dial = (ready) => {
    route
      .send({ method, path: target, headers: incoming.rawHeaders })
      .on("error", ready)
      .on("connect", ({ statusCode }, opened) => {
        if (statusCode === 200) return ready(null, opened);
        opened.destroy();
        ready(new Error(`The proxy answered ${statusCode} when asked for a tunnel.`));
      })
      .end();
  };
  routes.set(socket, dialling(`http://${target}`, dial));
  far.write("HTTP/1.1 200 OK\r\n\r\n");
  server.emit("connection", far);
}

/** @param {http.IncomingMessage} incoming @param {import("node:stream").Duplex} far */
function upgrade(incoming, far) {
  const { socket, route, method, target, base } = clientOf(incoming);
  link.ask("upgrading", { url: base + target });
  /** @param {http.IncomingMessage} reply */
  const passHead = ({ statusCode, statusMessage, rawHeaders }) => {
    const lines = pairs(rawHeaders).map((pair) => `${pair.join(": ")}\r\n`);
    far.write(`HTTP/1.1 ${statusCode} ${statusMessage}\r\n${lines.join("")}\r\n`, "latin1");
  };
  route
    .send({ method, path: target, headers: incoming.rawHeaders })
    .on("error", (error) => socket.destroy(error))
    .on("response", (reply) => {
      passHead(reply);
      reply.destroy();
      far.end();
    })
    .on("upgrade", (reply, real, first) => {
      passHead(reply);
      far.write(first);
      real.on("error", (error) => socket.destroy(error));
      far.pipe(real).pipe(far);
    })
    .end();
}

/**
 * A route on which each real request gets a connection of its own.
 * @param {string} base @param {import("./undici_door.cjs").Dial} dial
 * @returns {Route & {dial: typeof dial}}
 */
function dialling(base, dial) {
  return {
    base: new URL(base).origin,
    trail: { stack: [], via: [] },
    dial,
    send: (options) => {
      /** @type {any} */
      const createConnection = (/** @type {any} */ _, /** @type {any} */ ready) => dial(ready);
      return new http.ClientRequest({ ...options, createConnection });
    },
  };
}

module.exports = { connect, dialling, routes };
