// One node of a map: its weights, and the schemas that came from it.

// For the context and for the result, each item's weight. Those near 0 are not kept.
function weightsOf({ items: names, weights }, node) {
  const places = new Uint16Array(bytes(weights.places).buffer);
  const percents = new Int8Array(bytes(weights.percents).buffer);
  const halves = [new Map(), new Map()];
  for (let at = weights.ends[node - 1] ?? 0; at < weights.ends[node]; at++) {
    const half = Math.floor(places[at] / names.length);
    halves[half].set(names[places[at] % names.length], percents[at] / 100);
  }
  return halves;
}

function weightChips(weights) {
  const draw = ([item, weight]) => {
    const style = `--tint:var(${weight < 0 ? "--warm" : "--accent"});--depth:${35 * Math.abs(weight)}%`;
    return element("span", { class: "chip weight", style }, `${item} ${weight.toFixed(2)}`);
  };
  return weights.length ? growing(weights, draw, element("div"), 20) : note("None.");
}

// Even where their weight is 0, which in a context means Off.
function ownWeights(map, halves, schema) {
  const nameOf = (literal) => (map.numeric ? itemOf(literal).sensor : itemOf(literal).text[1]);
  const [context, result] = [schema.context, schema.result].map((side, half) => {
    const names = [...new Set(onFirst(side).map(nameOf))].filter((name) =>
      map.items.includes(name),
    );
    return weightChips(names.map((name) => [name, halves[half].get(name) ?? 0]));
  });
  return element(
    "div",
    { id: "own" },
    note("In the context:"),
    context,
    note("In the result:"),
    result,
  );
}

// A general schema may be centred on another place than its origins, whose items the nodes have.
function chosenPart(map, node, halves, schema) {
  const isHere = (_, at) =>
    data.maps[schema.nodes[at][0]] === map && schema.nodes[at].includes(node, 1);
  const origin = schema.origins.find(isHere);
  return [
    element("h4", {}, "The chosen schema here"),
    origin && note("It was harvested as ", cited(origin)),
    ownWeights(map, halves, (schema.frame && origin) || schema),
  ];
}

function weightsPart(map, node, chosen) {
  if (!map.weights)
    return note(
      "The page had no room for this map's weights. ",
      code("clasm plot"),
      " draws them.",
    );
  const halves = weightsOf(map, node);
  const [context, result] = halves.map((half) =>
    [...half].sort((a, b) => Math.abs(b[1]) - Math.abs(a[1])),
  );
  const scales = map.numeric
    ? ["0 is a number's least value, and 1 its greatest.", "1 is its greatest change."]
    : ["1 is on, 0 is off, and 0.5 is either or unknown.", "1 turns on and -1 turns off."];
  return [
    chosen && chosenPart(map, node, halves, chosen),
    element("h4", {}, "Context weights"),
    note(scales[0], " Those near 0 are left out."),
    weightChips(context),
    element("h4", {}, "Result weights"),
    note(scales[1]),
    weightChips(result),
  ];
}

function nodePanel(map, node, harvested, chosen) {
  return element(
    "div",
    { id: "node", style: sheetStyle(map) },
    heading(`Node ${nodeName(map, node)} won ${counted(map.hits[node], "step")}`),
    map.pictures && pictureOf(map, node),
    paragraph(code(captionText(map.captions[node]))),
    weightsPart(map, node, harvested.includes(chosen) && chosen),
    element("h4", {}, `Schemas from this node (${harvested.length})`),
    schemaLines(harvested),
  );
}
