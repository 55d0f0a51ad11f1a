"use strict";
// Text from the report enters the page only as text nodes and attribute values, through `make`.

const byId = (id) => document.getElementById(id);
const all = (selector, root = document) => [...root.querySelectorAll(selector)];

/** `selector` is a tag with classes. Children may be nested lists, and false ones are dropped. */
function make(selector, attributes, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  for (const child of children.flat(Infinity)) if (child) element.append(child);
  return element;
}

function button(text, act) {
  const element = make("button", { type: "button" }, text);
  element.addEventListener("click", () => act(element));
  return element;
}

const tag = (text, tone = "plain") => text && [" ", make(`span.tag.${tone}`, {}, text)];
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const duration = (seconds) =>
  seconds < 1 ? `${Math.round(seconds * 1000)} ms` : `${seconds.toFixed(seconds < 100 ? 1 : 0)} s`;
