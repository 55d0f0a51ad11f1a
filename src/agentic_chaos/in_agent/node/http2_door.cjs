// The door in node:http2, which the AWS SDK uses for Bedrock.
"use strict";

const http2 = require("node:http2");
const { Readable } = require("node:stream");
const { setImmediate: turn } = require("node:timers/promises");
const causes = require("./causes.cjs");
const { patch } = require("./patching.cjs");
const stack = require("./stack.cjs");

/** These go both ways at once, so we cannot wait for a whole request. They pass unhooked. */
const TWO_WAY = /^application\/(grpc|connect\+|vnd\.amazon\.eventstream)/;

/** @typedef {import("./exchange.cjs").Headers} Headers */

function install() {
  patch(http2, "connect", (connect, _, [authority, ...rest]) => {
    const options = typeof rest[0] === "object" ? rest[0] : undefined;
    if (options?.createConnection) return connect(authority, ...rest);
    const near = require("./pipe.cjs").pipe();
    const listener = rest.find((each) => typeof each === "function");
    const session = connect(authority, { ...options, createConnection: () => near }, listener);
    serve(session, near.peer, new URL(authority).origin, () => connect(authority, options));
    return session;
  });
}

/**
 * @param {http2.ClientHttp2Session} session The client's own, which leads to `far`.
 * @param {import("node:net").Socket} far @param {string} base
 * @param {() => http2.ClientHttp2Session} dial
 */
function serve(session, far, base, dial) {
  const { buffer } = require("node:stream/consumers");
  const { Exchange } = require("./exchange.cjs");
  /** @type {[http2.ClientHttp2Stream, import("./stack.cjs").Trail][]} */
  const made = [];
  patch(session, "request", (request, _, args) => {
    if (TWO_WAY.test(args[0]?.["content-type"])) return streamOf(dial(), ...args);
    const stream = request.apply(session, args);
    made.push([stream, stack.leadingTo(causes.here())]);
    return stream;
  });
  const server = http2.createServer(async (incoming, answer) => {
    const body = await buffer(incoming).catch(() => undefined);
    if (!body || answer.stream.destroyed) return;
    const [, trail] = made.find(([stream]) => stream.id === answer.stream.id) ?? [];
    const { method, url, authority } = incoming;
    const headers = pairs(incoming.headers);
    const request = { method, url: base + url, headers, body, stack: [], via: [], ...trail };
    answer.sendDate = false;
    new Exchange(request, {
      answer,
      async begin(status, headers) {
        answer.writeHead(status, fields(headers));
        await delivered(answer); // In one piece with it, the body would be announced first.
      },
      async break(error) {
        if (error) return void session.destroy(error);
        await delivered(answer);
        far.end();
      },
      send: ({ method, url, headers, body }, signal, onConnected) =>
        new Promise((resolve, reject) => {
          const place = { ":method": method, ":path": url.slice(base.length) };
          const head = { ...fields(headers), ...place, ":authority": authority };
          const real = dial().once("connect", onConnected).on("error", reject);
          const stream = streamOf(real, head, { signal, endStream: false });
          stream.on("close", () => reject(new Error("The stream closed with no reply.")));
          stream.on("error", (error) => reject(error.cause ?? error)).end(body);
          stream.on("response", (reply) =>
            resolve({
              status: Number(reply[":status"]),
              headers: pairs(reply),
              body: bodyOf(stream),
            }),
          );
        }),
    }).run();
  });
  server.emit("connection", far);
}

/** The only one of its session. @param {http2.ClientHttp2Session} session @param {any[]} args */
function streamOf(session, ...args) {
  session.on("error", () => {}); // The stream reports it.
  return session.request(...args).once("close", () => session.close());
}

/**
 * Node ends a stream quietly when its connection is lost.
 * @param {http2.ClientHttp2Stream} stream
 */
function bodyOf(stream) {
  async function* chunks() {
    yield* stream;
    if (stream.rstCode) throw new Error("The connection closed in the middle of the reply.");
  }
  return Readable.from(chunks()).once("close", () => stream.destroy());
}

/** Resolves once the client has what was written. @param {http2.Http2ServerResponse} answer */
async function delivered({ stream: { session } }) {
  await turn();
  if (session && !session.destroyed) await new Promise((resolve) => session.ping(resolve));
}

/** @param {http2.IncomingHttpHeaders} given @returns {Headers} */
function pairs(given) {
  const named = Object.entries(given).filter(([name]) => !name.startsWith(":"));
  return named.flatMap(([name, values = []]) =>
    [values].flat().map((value) => /** @type {[string, string]} */ ([name, value])),
  );
}

/** @param {Headers} headers */
function fields(headers) {
  /** @type {Record<string, string[]>} */
  const grouped = {};
  for (const [name, value] of headers) {
    grouped[name.toLowerCase()] = [...(grouped[name.toLowerCase()] ?? []), value];
  }
  return grouped;
}

module.exports = { install };
