// One HTTP/1 request's way to its real server, and its answer's way to the client.
"use strict";

/** @typedef {import("./exchange.cjs").Headers} Headers */

/**
 * @param {import("node:http").ServerResponse} answer
 * @param {import("node:net").Socket} socket The client's end.
 * @param {(url: string, options: object) => import("node:http").ClientRequest} open
 * @returns {import("./exchange.cjs").Port}
 */
function portFor(answer, socket, open) {
  answer.sendDate = false;
  return {
    answer,
    begin(status, headers, reason) {
      answer.writeHead(status, reason, headers.flat());
      // Unlike flushHeaders, this keeps a header's bytes as they are.
      answer.write(Buffer.alloc(0));
      answer.socket?.uncork();
    },
    break(error) {
      if (error) socket.destroy(error);
      answer.socket?.end();
    },
    send: ({ method, url, headers, body }, signal, onConnected) =>
      new Promise((resolve, reject) => {
        open(url, { method, headers: headers.flat(), signal })
          .on("socket", (real) => whenConnected(real, onConnected))
          .on("error", reject)
          .on("response", (reply) => {
            const { statusCode: status = 0, statusMessage: reason } = reply;
            resolve({ status, reason, headers: pairs(reply.rawHeaders), body: reply });
          })
          .end(body);
      }),
  };
}

/** @param {any} socket @param {() => void} listener */
function whenConnected(socket, listener) {
  if (socket.encrypted && !socket._secureEstablished) socket.once("secureConnect", listener);
  else if (socket.connecting) socket.once("connect", listener);
  else if (!socket.destroyed) listener();
}

/** @param {string[]} raw @returns {Headers} */
function pairs(raw) {
  return Array.from({ length: raw.length / 2 }, (_, n) => [raw[2 * n], raw[2 * n + 1]]);
}

module.exports = { pairs, portFor };
