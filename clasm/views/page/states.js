// States and their changes. A state lists its readings, without the binary items that are Off.

const readingsOf = (state) => new Map(state.map((reading) => data.readings[reading]));
const readingText = ([name, value]) => (value === "on" ? name : `${name}=${value}`);

// The sensors that a schema speaks of come first.
function sensorChips(said, schema, first) {
  const literals = schema ? [...schema.context, ...schema.result] : [];
  const own = new Set(literals.map((literal) => itemOf(literal).sensor));
  const draw = ([name, text]) =>
    element("span", { class: own.has(name) ? "chip on" : "chip" }, text);
  return growing(
    said.sort(([a], [b]) => own.has(b) - own.has(a)),
    draw,
    element("span"),
    first,
  );
}

const labelled = (state) =>
  [...readingsOf(state)].map((reading) => [reading[0], readingText(reading)]);

function stateOf(state, schema) {
  return state.length ? sensorChips(labelled(state), schema, 16) : aside("everything is off");
}

// With the reward and the end that the step brought.
function changesOf({ before, after, brought }, schema) {
  const [was, now] = [before, after].map(readingsOf);
  const names = [...new Set([...now.keys(), ...was.keys()])].filter(
    (n) => was.get(n) !== now.get(n),
  );
  const change = (name) => [name, `${name}: ${was.get(name) ?? "off"} → ${now.get(name) ?? "off"}`];
  const said = [...names.map(change), ...labelled(brought)];
  return said.length ? sensorChips(said, schema, 8) : aside("no change");
}
