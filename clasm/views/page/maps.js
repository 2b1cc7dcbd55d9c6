// Maps as sheets of nodes, each showing what it stands for.

for (const map of data.maps) {
  map.framed = Array.isArray(map.items);
  if (!map.framed) map.items = data.groundItems.slice(0, map.items);
}

const sideOf = (map) => Math.sqrt(map.hits.length);
const nodeName = (map, node) => `${Math.floor(node / sideOf(map))},${node % sideOf(map)}`;
const nodesOn = (place, schema) =>
  (schema?.nodes ?? []).flatMap(([map, ...nodes]) => (map === place ? nodes : []));

const busiest = ({ hits }, nodes) =>
  (nodes.length ? nodes : [...hits.keys()]).reduce((a, b) => (hits[b] > hits[a] ? b : a));

function nodeLinks([place, ...nodes]) {
  if (!nodes.length) return null;
  const map = data.maps[place];
  const to = (node) =>
    link({ view: "maps", map: place, node }, { class: "chip" }, nodeName(map, node));
  return aside(
    `${map.title}, node${nodes.length > 1 ? "s" : ""} `,
    growing(nodes, to, element("span")),
  );
}

function captionText([before, after]) {
  return `${before.join(" ")} → ${after.join(" ") || "no change"}`;
}

function pictureOf({ pictures, hits }, node) {
  const style = `aspect-ratio:${pictures.shape};width:min(100%,${pictures.shape * 3.2}em);
    background-size:100% ${100 * hits.length}%;
    background-position:0 ${(100 * node) / Math.max(1, hits.length - 1)}%`;
  return element("span", { class: "picture", style });
}

const sheetStyle = (map) =>
  `--side:${sideOf(map)}` +
  (map.pictures ? `;--pictures:url(data:image/png;base64,${map.pictures.png})` : "");

function nodeLook(map, node, marked) {
  const colour = map.captions[node][2];
  const kinds = ["node", marked.includes(node) && "marked", !map.hits[node] && "idle"];
  return {
    class: kinds.filter(Boolean).join(" "),
    style: colour ? `--tint:${colour}` : null,
    title: `${nodeName(map, node)}: ${captionText(map.captions[node])}`,
  };
}

// Colours and marks alone, as one link to the full sheet.
function smallSheet(place, schema) {
  const map = data.maps[place];
  const marked = nodesOn(place, schema);
  const nodes = map.hits.map((_, node) => element("span", nodeLook(map, node, marked)));
  const sheet = element("span", { class: "sheet small", style: sheetStyle(map) }, nodes);
  return link({ view: "maps", map: place, node: busiest(map, marked) }, {}, sheet, map.title);
}

// One stop for Tab. The arrow keys move within it.
function fullSheet(map, chosen, marked, sources) {
  const side = sideOf(map);
  const words = map.pictures ? 1 : 2; // a picture says the rest
  const button = (node) => {
    const [before, after] = map.captions[node];
    const look = nodeLook(map, node, marked);
    const state = { "aria-pressed": node === chosen, tabindex: node === chosen ? 0 : -1 };
    return element(
      "button",
      {
        ...look,
        ...state,
        id: `node-${node}`,
        "aria-label": look.title,
        onclick: () => go({ node }),
      },
      map.pictures && pictureOf(map, node),
      before.slice(0, words).map((name) => element("span", { class: "caption" }, name)),
      after.slice(0, words).map((name) => element("strong", { class: "caption" }, `→ ${name}`)),
      sources.has(node) && element("span", { class: "dot" }),
    );
  };
  function onkeydown(event) {
    const move = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0] }[
      event.key
    ];
    if (!move || event.altKey || event.metaKey) return;
    event.preventDefault();
    const within = (at) => Math.min(side - 1, Math.max(0, at));
    const node =
      side * within(Math.floor(chosen / side) + move[0]) + within((chosen % side) + move[1]);
    go({ node }, true);
    byId(`node-${node}`).focus();
  }
  const attributes = {
    id: "sheet",
    class: map.pictures ? "sheet pictured" : "sheet",
    role: "group",
    "aria-label": "Nodes",
  };
  return element(
    "div",
    { ...attributes, style: sheetStyle(map), onkeydown },
    map.hits.map((_, n) => button(n)),
  );
}

function legendOf(map) {
  const swatches = (pairs) =>
    pairs.map(([name, colour]) =>
      chip(element("span", { class: "swatch", style: `background:${colour}` }), name),
    );
  const changes = new Map(
    map.captions.filter((c) => c[2]).map(([, after, colour]) => [after[0], colour]),
  );
  return [
    map.pictures &&
      note(
        "Each picture shows before and after, with the first index across and the second up: ",
        swatches(Object.entries(map.pictures.legend)),
        map.framed &&
          " A node sees the places around one, and tells only of the change at that one.",
      ),
    folded("The colours of the changes", swatches([...changes])),
  ];
}

function showMaps({ map: asked, node: askedNode, schema: id }) {
  byId("map-choice").hidden = !data.maps.length;
  if (!data.maps.length) return fill(byId("map"), paragraph("This run has no maps."));
  const chosen = withId.has(id) ? listedOf(withId.get(id)) : null;
  const home = chosen?.nodes.find((nodes) => nodes.length)?.[0];
  const place = placeIn(data.maps, asked) ?? home ?? 0;
  const map = data.maps[place];
  const marked = nodesOn(place, chosen);
  const sources = groupedBy(listed, (schema) => new Set(nodesOn(place, schema)));
  const node = placeIn(map.hits, askedNode) ?? busiest(map, marked);
  restore(byId("map-choice"), { map: `${place}` });
  fill(
    byId("map"),
    chosen &&
      paragraph(
        marked.length ? "The framed nodes gave " : "No node of this map gave ",
        cited(chosen),
      ),
    element(
      "div",
      { class: "beside" },
      element("div", {}, fullSheet(map, node, marked, sources), legendOf(map)),
      nodePanel(map, node, sources.get(node) ?? [], chosen),
    ),
  );
}

function setUpMaps() {
  offer(
    byId("map-choice").elements.map,
    data.maps.map(({ title }, place) => [place, title]),
  );
  bind(byId("map-choice"), { node: "" });
}
