// Messages as bytes: two lengths, JSON, and then raw bodies. docs/link.md has the format.
"use strict";

const HEADER_BYTES = 8;

/** @param {object} message */
function encode(message) {
  /** @type {Buffer[]} */
  const bodies = [];
  /** @param {any} value @returns {any} */
  const setAside = (value) => {
    if (Buffer.isBuffer(value)) {
      bodies.push(value);
      return { $bytes: value.length };
    }
    if (value?.constructor !== Object) return value;
    return Object.fromEntries(Object.entries(value).map(([name, item]) => [name, setAside(item)]));
  };
  const text = Buffer.from(JSON.stringify(setAside(message)));
  const frame = Buffer.concat([Buffer.alloc(HEADER_BYTES), text, ...bodies]);
  frame.writeUInt32BE(text.length, 0);
  frame.writeUInt32BE(frame.length - HEADER_BYTES - text.length, 4);
  return frame;
}

/** The size of the frame that begins with these bytes. @param {Buffer} start */
function sizeOf(start) {
  if (start.length < HEADER_BYTES) return Infinity;
  return HEADER_BYTES + start.readUInt32BE(0) + start.readUInt32BE(4);
}

/** @param {Buffer} frame @returns {any} */
function decode(frame) {
  let offset = HEADER_BYTES + frame.readUInt32BE(0);
  return JSON.parse(frame.toString("utf8", HEADER_BYTES, offset), (_, value) => {
    if (value?.$bytes === undefined) return value;
    offset += value.$bytes;
    return frame.subarray(offset - value.$bytes, offset);
  });
}

module.exports = { HEADER_BYTES, decode, encode, sizeOf };
