// A group of graded items as a state diagram.

const MOST_STATES = 12; // a larger group is drawn around its chosen state
const MOST_LABELLED = 20; // arrows; with more, only the chosen state's are labelled
const RADIUS = 24;
const LONGEST_LABEL = 30;

const moveText = ({ deed, outcome }) => (outcome ? `${deed} / ${outcome}` : deed);
const along = ([x, y], [u, v], share) => [x + (u - x) * share, y + (v - y) * share];
const distance = ([x, y], [u, v]) => Math.hypot(u - x, v - y);
const rimTowards = (centre, point) => along(centre, point, (RADIUS + 2) / distance(centre, point));

// An arrow bends to its left, so that the one that comes back has room. A loop points outwards.
function arrowShape(from, to) {
  if (from === to) {
    const angle = Math.atan2(from[1], from[0]);
    const at = (turn, far) => [
      from[0] + far * Math.cos(angle + turn),
      from[1] + far * Math.sin(angle + turn),
    ];
    const path = `M${at(-0.5, RADIUS)}C${at(-0.5, 75)} ${at(0.5, 75)} ${at(0.5, RADIUS + 2)}`;
    const lean = Math.cos(angle);
    return {
      path,
      label: at(0, Math.abs(lean) > 0.3 ? 62 : 80),
      anchor: lean > 0.3 ? "start" : lean < -0.3 ? "end" : "middle",
    };
  }
  const [x, y] = along(from, to, 0.5);
  const bend = [x + (to[1] - from[1]) * 0.22, y - (to[0] - from[0]) * 0.22];
  const path = `M${rimTowards(from, bend)}Q${bend} ${rimTowards(to, bend)}`;
  return { path, label: along([x, y], bend, 0.55), anchor: "middle" };
}

function arrowOf(moves, places, chosen, labelled) {
  const [{ source, target }] = moves;
  const {
    path,
    label: [x, y],
    anchor,
  } = arrowShape(places.get(source), places.get(target));
  const said = moves.map(moveText);
  const lines = said.length > 3 ? [...said.slice(0, 2), `and ${said.length - 2} others`] : said;
  const text = (line, at) =>
    drawn(
      "text",
      { x, y: y + 14 * (at - (lines.length - 1) / 2), "text-anchor": anchor },
      line.length > LONGEST_LABEL ? `${line.slice(0, LONGEST_LABEL - 1)}…` : line,
    );
  const kinds = [
    "arrow",
    source === chosen && "chosen",
    moves.every((move) => move.rare) && "rare",
  ];
  return drawn(
    "g",
    { class: kinds.filter(Boolean).join(" ") },
    drawn("title", {}, said.join("\n")),
    drawn("path", { d: path, "marker-end": "url(#head)" }),
    (labelled || source === chosen) && lines.map(text),
  );
}

// The likeliest move for each state and deed; and where no such move leads, the way by chance.
function movesOf(group) {
  const reached = new Set(group.moves.filter((m) => m.source !== m.target).map((m) => m.target));
  const rare = group.setters.filter(
    ([source, target]) => source !== target && !reached.has(target),
  );
  const ways = [...new Map(rare.reverse().map(([source, target]) => [target, source]))];
  return [
    ...group.moves,
    ...ways.map(([target, source]) => ({ source, target, deed: "by chance", rare: true })),
  ];
}

function diagramOf(group, chosen) {
  const moves = movesOf(group);
  let names = group.items.map(({ name }) => name);
  if (names.length > MOST_STATES) {
    const onward = moves.filter((move) => move.source === chosen).map((move) => move.target);
    const back = moves.filter((move) => move.target === chosen).map((move) => move.source);
    names = [...new Set([chosen, ...onward, ...back])].slice(0, MOST_STATES);
  }
  const reach = 100 + 14 * names.length;
  const places = new Map(
    names.map((name, at) => {
      const angle = Math.PI * (1 + (2 * at) / names.length);
      return [name, [1.3 * reach * Math.cos(angle), reach * Math.sin(angle)]];
    }),
  );
  const shown = moves.filter(({ source, target }) => places.has(source) && places.has(target));
  const arrows = [...groupedBy(shown, ({ source, target }) => [`${source} ${target}`]).values()];
  const state = ([name, [cx, cy]]) =>
    drawn(
      "a",
      {
        href: hashOf({ ...address(), state: name }),
        id: `state-${name}`,
        class: name === chosen ? "state chosen" : "state",
      },
      drawn("circle", { cx, cy, r: RADIUS }),
      name === group.opening[0] && drawn("circle", { cx, cy, r: RADIUS - 4 }),
      drawn("text", { x: cx, y: cy, "text-anchor": "middle" }, name),
    );
  const letters = Math.min(
    LONGEST_LABEL,
    Math.max(...shown.map((move) => moveText(move).length), 0),
  );
  const width = 1.3 * reach + 65 + 7 * letters;
  const height = Math.max(...[...places.values()].map(([, y]) => Math.abs(y))) + 105;
  const head = {
    id: "head",
    viewBox: "0 -4 8 8",
    refX: 7,
    markerWidth: 9,
    markerHeight: 9,
    markerUnits: "userSpaceOnUse",
    orient: "auto",
  };
  return element(
    "div",
    { class: "scrolls" },
    drawn(
      "svg",
      {
        class: "diagram",
        viewBox: `${-width} ${-height} ${2 * width} ${2 * height}`,
        style: `width:${2 * width}px;min-width:${1.2 * width}px`,
      },
      drawn("marker", head, drawn("path", { d: "M0 -4L8 0L0 4z" })),
      arrows.map((own) => arrowOf(own, places, chosen, arrows.length <= MOST_LABELLED)),
      [...places].map(state),
    ),
  );
}
