// Hidden state: what each synthetic item means, and how the items went over some steps.

const { groups, timeline } = data.hidden;
const hiddenItems = new Map(
  [...groups.flatMap((g) => g.items), ...data.hidden.items].map((i) => [i.name, i]),
);
const groupName = (group) => `Group ${groups.indexOf(group) + 1}`;
const stateLink = (name) => link({ state: name }, {}, code(name));

function itemCard(item, ...rest) {
  const host = schemas[item.host];
  return element(
    "div",
    { class: "card item" },
    element("h4", {}, code(item.name)),
    paragraph(
      "It is on when its host, ",
      cited(host),
      ", would succeed. The host says: ",
      sentence(host),
    ),
    rest,
    paragraph(
      element("a", { href: hashOf({ item: item.name }) }, `The schemas that mention ${item.name}`),
    ),
  );
}

const worth = (who, { removes }) =>
  removes !== null &&
  paragraph(`Without ${who}, the model gets ${removes.toFixed(4)} more items wrong a step.`);

function crispCard(item) {
  const ways = (title, lines) =>
    lines.length > 0 && [
      element("h4", {}, `${title} (${lines.length})`),
      growing(lines, (line) => element("li", {}, line), element("ul")),
    ];
  return itemCard(
    item,
    worth("it", item),
    ways("Turned on by", item.on),
    ways("Turned off by", item.off),
    ways("Unknown", item.unknown),
  );
}

function gradedCard(group, item) {
  const setters = (title, end) => {
    const own = group.setters.filter(
      (setter) => setter[end] === item.name && setter[0] !== setter[1],
    );
    return [
      element("h4", {}, `${title} (${own.length})`),
      schemaLines(
        own.map(([, , at]) => schemas[at]),
        10,
      ),
    ];
  };
  const moves = group.moves.filter((move) => move.source === item.name);
  return itemCard(
    item,
    paragraph(`It belongs to ${groupName(group)}.`),
    table(["from here, doing", "most likely shows", "and leads to"], moves, (m) => [
      m.deed,
      m.outcome,
      stateLink(m.target),
    ]),
    setters("Turned on by", 1),
    setters("Turned off by", 0),
  );
}

function groupPart(group, asked) {
  const [first, sure] = group.opening;
  const chosen = group.items.find(({ name }) => name === asked) ?? hiddenItems.get(first);
  return element(
    "div",
    { class: "group" },
    heading(`${groupName(group)}: what lies behind ${group.predicts.join(", ")}`),
    paragraph(
      `Exactly one of its ${group.items.length} items is true at a time. Training began in `,
      stateLink(first),
      ` with probability ${percent(sure)}.`,
    ),
    worth("the group", chosen),
    group.delays.map((said) => paragraph(`${said}.`)),
    diagramOf(group, chosen.name),
    note(
      "An arrow is the likeliest move: what is done / what it shows. The double ring is the start. Choose a state to see its moves.",
      group.items.length > MOST_STATES && " Only the chosen state's neighbours are drawn.",
    ),
    table(
      ["state", "how it comes about, and what it means"],
      group.items,
      (i) => [stateLink(i.name), i.means],
      MOST_STATES,
    ),
    gradedCard(group, chosen),
  );
}

function stepText(at) {
  const step = data.steps[timeline.steps[at]];
  return step ? `step ${whole(step.number)}, before ${step.action}` : `step ${at + 1}`;
}

function strips() {
  const strip = (name, values, kind) => [
    element("span", {}, name),
    element(
      "span",
      { class: `strip ${kind}` },
      values.map((value, at) =>
        element("span", {
          style: `opacity:${value}`,
          title: `${name}: ${value} at ${stepText(at)}`,
        }),
      ),
    ),
  ];
  const truths = [...new Set(timeline.truth)].slice(0, MOST_STATES);
  return element(
    "div",
    { id: "strips" },
    Object.entries(timeline.values).map(([name, values]) => strip(name, values, "belief")),
    truths.map((truth) =>
      strip(
        `true: ${truth}`,
        timeline.truth.map((now) => +(now === truth)),
        "truth",
      ),
    ),
  );
}

// The steps at which what the model is sure of changes.
function story() {
  const believed = (at) =>
    Object.keys(timeline.values).filter((name) => timeline.values[name][at] > data.reliable);
  const moments = [...Object.values(timeline.values)[0].keys()].filter(
    (at) => !at || timeline.starts.includes(at) || `${believed(at)}` !== `${believed(at - 1)}`,
  );
  const cells = (at) => {
    const last = data.steps[timeline.steps[at - 1]];
    const opens = !at || timeline.starts.includes(at);
    const cause = opens
      ? "an episode starts"
      : last
        ? [`after ${last.action}: `, changesOf(last)]
        : "";
    const sure = believed(at).length
      ? joined(believed(at).map(stateLink), ", ")
      : aside("none of them");
    return [whole(timeline.steps[at] ?? at + 1), cause, sure, ...timeline.truth.slice(at, at + 1)];
  };
  const header = [
    "step",
    "when",
    "the model is sure of",
    ...(timeline.truth.length ? ["true state"] : []),
  ];
  return element("div", { id: "story" }, table(header, moments, cells, 8));
}

function showHidden({ state }) {
  if (!hiddenItems.size)
    return fill(byId("states"), paragraph("No schema of this run uses a synthetic item."));
  const askedFirst = (things, isAsked) => things.toSorted((a, b) => isAsked(b) - isAsked(a));
  const crisp = askedFirst(data.hidden.items, (item) => item.name === state);
  const parts = [
    groups.map((group) => groupPart(group, state)),
    crisp.length > 0 && [
      heading(`Items that stand alone (${whole(crisp.length)})`),
      growing(crisp, crispCard),
    ],
  ];
  const [values] = Object.values(timeline.values);
  fill(
    byId("states"),
    crisp[0]?.name === state && state ? parts.reverse() : parts,
    values && [
      heading("Timeline"),
      note(
        `The items before each of ${counted(values.length, "step")}: full colour is on, none is off, and half is unknown.`,
      ),
      strips(),
      story(),
    ],
  );
}
