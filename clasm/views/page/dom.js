// Building the page. Names reach it only as text nodes, never as markup.

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const FIRST_SHOWN = 6;

// Children may be nested lists. Those that are false, null or undefined are left out.
function fill(parent, ...children) {
  const present = children.flat(Infinity).filter((child) => child !== false && child != null);
  parent.replaceChildren(...present);
  return parent;
}

function dressed(made, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") made[name] = value;
    else if (value != null) made.setAttribute(name, value);
  }
  return fill(made, children);
}

const element = (tag, attributes = {}, ...children) =>
  dressed(document.createElement(tag), attributes, children);
const drawn = (tag, attributes = {}, ...children) =>
  dressed(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const code = (...text) => element("code", {}, text);
const paragraph = (...text) => element("p", {}, text);
const note = (...text) => element("p", { class: "muted" }, text);
const aside = (...text) => element("span", { class: "muted" }, text);
const heading = (...text) => element("h3", {}, text);
const chip = (...text) => element("span", { class: "chip" }, text);
const folded = (summary, ...rest) => element("details", {}, element("summary", {}, summary), rest);
const joined = (parts, joint) => parts.map((part, at) => (at ? [joint, part] : part));

const whole = (number) => number.toLocaleString("en-US");
const counted = (number, noun) => `${whole(number)} ${noun}${number === 1 ? "" : "s"}`;
const percent = (share) => `${+(100 * share).toPrecision(3)}%`;
const bytes = (text) => Uint8Array.from(atob(text), (character) => character.charCodeAt(0));

function groupedBy(things, keysOf) {
  const groups = new Map();
  for (const thing of things) {
    for (const key of keysOf(thing)) (groups.get(key) ?? groups.set(key, []).get(key)).push(thing);
  }
  return groups;
}

// The first few things in a holder, and a button that draws more.
function growing(things, draw, holder = element("div"), first = FIRST_SHOWN) {
  const button = element("button", { type: "button", class: "more" });
  let shown = 0;
  function grow(count) {
    holder.append(
      ...things.slice(shown, shown + count).map((thing, at) => draw(thing, shown + at)),
    );
    shown += count;
    const left = things.length - shown;
    button.textContent = left > 100 ? `Show 100 of ${whole(left)} more` : `Show ${left} more`;
    button.hidden = left <= 0;
  }
  button.onclick = () => {
    const last = holder.lastElementChild;
    grow(100);
    // The button may be gone, and the keyboard should go on from what it showed.
    Object.assign(last.nextElementSibling, { tabIndex: -1 }).focus({ preventScroll: true });
  };
  grow(first);
  return [holder, button];
}

// On a narrow screen each row becomes a card, in which a cell is labelled by its column.
const tableRow = (header, cells) =>
  element(
    "tr",
    {},
    cells.map((cell, at) => element("td", { "data-label": header[at] }, cell)),
  );

function table(header, things, cellsOf = (cells) => cells, first = 25) {
  const draw = (thing, at) => tableRow(header, cellsOf(thing, at));
  const [body, more] = growing(things, draw, element("tbody"), first);
  const names = element(
    "tr",
    {},
    header.map((name) => element("th", {}, name)),
  );
  return [element("table", {}, element("thead", {}, names), body), more];
}

// A labelled bar for each [name, value, text].
function bars(title, rows) {
  const most = Math.max(...rows.map(([, value]) => value)) || 1;
  const bar = (value) => element("span", { class: "bar", style: `width:${(75 * value) / most}%` });
  const lines = rows.map(([name, value, text]) => [
    element("span", {}, name),
    element("span", {}, bar(value), text),
  ]);
  const caption = element("figcaption", {}, title);
  return element("figure", {}, caption, element("div", { class: "bars" }, lines));
}
