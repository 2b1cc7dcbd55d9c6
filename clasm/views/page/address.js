// The address holds the whole view, so that it can be sent, and so that Back restores it.

const address = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

// The place in a list that a part of the address names, if it names one.
const placeIn = (list, text) => (/^\d+$/.test(text) && text < list.length ? +text : undefined);

// Empty values are left out.
function hashOf(values) {
  const said = Object.entries(values).filter(([, value]) => value !== "" && value != null);
  return `#${new URLSearchParams(said)}`;
}

const link = (changes, attributes, ...children) =>
  element("a", { href: hashOf({ ...address(), ...changes }), ...attributes }, children);

let redraw;

// Small moves, such as typing, replace the history's last entry.
function go(changes, replacing = false) {
  const hash = hashOf({ ...address(), ...changes });
  history[replacing ? "replaceState" : "pushState"](null, "", hash);
  redraw();
}

// Each field of a form is the part of the address with its name. A change clears `reset`.
function bind(form, reset = {}) {
  let typing = null;
  form.onsubmit = (event) => event.preventDefault();
  form.oninput = ({ target }) => {
    if (target.tagName !== "INPUT") return;
    go({ ...reset, [target.name]: target.value }, typing === target);
    typing = target;
  };
  form.onchange = ({ target }) => {
    if (target.tagName === "SELECT") go({ ...reset, [target.name]: target.value });
    typing = null;
  };
}

function restore(form, values) {
  for (const field of form.querySelectorAll("[name]")) {
    const value = values[field.name] ?? field.options?.[0]?.value ?? "";
    if (field.value !== value) field.value = value;
  }
}

function offer(select, choices) {
  for (const [value, text = value] of choices) select.add(new Option(text, value));
}

// Draw now and whenever the address changes. What had the focus gets it back, by its id.
function follow(draw) {
  redraw = () => {
    const focused = document.activeElement?.id;
    draw(address());
    if (focused) byId(focused)?.focus({ preventScroll: true });
  };
  // A browser may put old values back into forms as it shows a page again.
  window.onhashchange = window.onpageshow = () => redraw();
  redraw();
}

// The things on the page that the address asks for. `place` gets the way to the other pages.
function paged(things, { page, rows }, place) {
  const size = Math.max(1, Math.floor(rows) || 25);
  const last = Math.max(1, Math.ceil(things.length / size));
  const number = Math.min(last, Math.max(1, Math.floor(page) || 1));
  const first = (number - 1) * size;
  const shown = things.slice(first, first + size);
  const turn = (id, text, to) => {
    const there = to >= 1 && to <= last;
    const onclick = () => there && go({ page: to });
    return element("button", { id, type: "button", "aria-disabled": !there, onclick }, text);
  };
  const range = shown.length ? `${whole(first + 1)} to ${whole(first + shown.length)}` : "0";
  fill(place, turn("previous", "Previous", number - 1), " ", turn("next", "Next", number + 1));
  byId("count").textContent = `${range} of ${whole(things.length)}`;
  return shown;
}
