// A connection in memory. To an HTTP client, each end is a socket like any other.
"use strict";

const { Socket } = require("node:net");
const { setImmediate } = require("node:timers");

class End extends Socket {
  /** @type {End} */
  peer = this;

  _read() {}

  /** @param {any} data @param {BufferEncoding} encoding @param {() => void} done */
  _write(data, encoding, done) {
    this._writev([{ chunk: data, encoding }], done);
  }

  /** @param {{chunk: any, encoding: BufferEncoding}[]} parts @param {() => void} done */
  _writev(parts, done) {
    const data = Buffer.concat(parts.map(({ chunk, encoding }) => Buffer.from(chunk, encoding)));
    this.#restartTimeout();
    if (data.length) this.#deliver(data);
    done();
  }

  /** @param {() => void} done */
  _final(done) {
    this.#deliver(null);
    done();
  }

  /** @param {Error | null} error @param {(error?: Error | null) => void} done */
  _destroy(error, done) {
    this.#deliver(null);
    super._destroy(error, done);
  }

  // It keeps no process alive: what it waits for does.
  ref() {
    return this;
  }

  unref() {
    return this;
  }

  /** Each part takes a turn of the loop, as on a network. @param {Buffer | null} data */
  #deliver(data) {
    const { peer } = this;
    setImmediate(() => {
      if (peer.destroyed || /** @type {any} */ (peer)._readableState.ended) return;
      peer.#restartTimeout();
      peer.push(data);
      if (!data) peer.read(0);
    });
  }

  #restartTimeout() {
    /** @type {any} */ (this)._unrefTimer();
  }
}

function pipe() {
  const near = new End();
  const far = new End();
  near.peer = far;
  far.peer = near;
  return near;
}

module.exports = { End, pipe };
