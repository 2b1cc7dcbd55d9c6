// Chains: the schemas that can come just before and just after one.

const MOST_FORMS = 300; // instances of the chosen schema that are tried

const apartPlaces = new Map(data.apart.literals.map((literal, at) => [literal, at]));
const apartBits = bytes(data.apart.bits);
const alternatives = groupedBy(everyLiteral.filter(isOn), (l) => [itemOf(l).category]);
const thresholds = groupedBy(
  everyLiteral.filter((literal) => itemOf(literal).kind === "threshold"),
  (literal) => [itemOf(literal).sensor],
);

const isEffect = (literal) => ["rises", "falls", "moves"].includes(itemOf(literal).kind);

// The other values of a sensor, or the other items of a group.
function rivals(literal) {
  const { category } = itemOf(literal);
  if (!isOn(literal) || category === null) return [];
  return alternatives.get(category).filter((other) => other !== literal);
}

// What cannot hold together with a literal: by logic, or because no step ever showed both.
const exclusions = new Map();
function excludedBy(literal) {
  if (!exclusions.has(literal)) {
    const row = apartPlaces.get(literal) * apartPlaces.size;
    const isSet = (bit) => (apartBits[bit >> 3] >> (bit & 7)) & 1;
    const unseen = apartPlaces.has(literal)
      ? data.apart.literals.filter((_, at) => isSet(row + at))
      : [];
    exclusions.set(literal, [negated(literal), ...rivals(literal), ...unseen]);
  }
  return exclusions.get(literal);
}

// What a result may make true: itself, that its sensor has no other value, or a number's threshold.
function suppliedBy(literal) {
  const { kind, sensor } = itemOf(literal);
  if (!isEffect(literal)) return [literal, ...rivals(literal).map(negated)];
  // A threshold is On below its edge.
  return (thresholds.get(sensor) ?? []).filter((edge) => kind !== (isOn(edge) ? "rises" : "falls"));
}

const groundForms = (schema) => (schema.instances?.length ? schema.instances : [schema]);

// Built on first use, since a large run should open at once.
let network;
function networkOf() {
  const forms = listed.filter((schema) => !schema.action.composite).flatMap(groundForms);
  const reliable = forms.filter((form) => form.reliability >= data.reliable);
  const upset = new Map();
  for (const [action, own] of groupedBy(forms, (form) => [form.action])) {
    const results = [...new Set(own.flatMap((form) => form.result))];
    upset.set(
      action,
      new Set(results.flatMap((l) => [...excludedBy(l), ...suppliedBy(l).map(negated)])),
    );
  }
  return {
    upset,
    needing: groupedBy(reliable, (form) => form.context),
    giving: groupedBy(reliable, (form) => new Set(form.result.flatMap(suppliedBy))),
  };
}

// What cannot hold after a schema: its context stays, apart from what its action may change.
function ruledOut(form) {
  const upset = network.upset.get(form.action);
  const kept = upset ? form.context.filter((literal) => !upset.has(literal)) : [];
  return (form.ruledOut ??= new Set([...form.result, ...kept].flatMap(excludedBy)));
}

// How the first sets up the second, if the second can follow it.
function linkOf(first, second) {
  if (second.context.some((need) => ruledOut(first).has(need))) return null;
  const ways = first.result.flatMap((result) =>
    suppliedBy(result)
      .filter((need) => second.context.includes(need) && !first.context.includes(need))
      .map((need) => ({ result, need })),
  );
  if (!ways.length) return null;
  const strength = ({ result, need }) => 1 + (result === need) + 2 * isOn(need);
  ways.sort((a, b) => strength(b) - strength(a));
  return { ways, strength: strength(ways[0]) + ways.length / second.context.length };
}

// The strongest link with each listed schema, the strongest first.
function linksOf(schema, candidatesOf, linking) {
  const forms = groundForms(schema);
  const best = new Map();
  for (const form of forms.filter((_, at) => at % Math.ceil(forms.length / MOST_FORMS) === 0)) {
    for (const other of new Set(candidatesOf(form))) {
      const found = other !== form && linking(form, other);
      if (found && found.strength > (best.get(listedOf(other))?.strength ?? 0)) {
        best.set(listedOf(other), { ...found, other: listedOf(other) });
      }
    }
  }
  return [...best.values()].sort((a, b) => b.strength - a.strength);
}

function linkCard({ other, ways }, general) {
  const said = ways.slice(0, 3).map(({ result, need }) => {
    const verb = isEffect(result) ? " may bring " : " gives ";
    return result === need
      ? ["gives ", code(symbol(need))]
      : [code(symbol(result)), verb, code(symbol(need))];
  });
  const by = general || other.instances.length ? "for example, " : "";
  const label = element("div", { class: "muted" }, by, joined(said, "; "));
  return element("div", { class: "card" }, element("div", {}, rated(other)), label);
}

function chainsOf(schema) {
  network ??= networkOf();
  const among = (index, literals) => literals.flatMap((literal) => index.get(literal) ?? []);
  const before = linksOf(
    schema,
    (f) => among(network.giving, f.context),
    (f, o) => linkOf(o, f),
  );
  const after = linksOf(
    schema,
    (f) => among(network.needing, f.result.flatMap(suppliedBy)),
    linkOf,
  );
  const column = (id, title, links) =>
    element(
      "div",
      { id },
      element("h4", {}, `${title} (${whole(links.length)})`),
      growing(links, (found) => linkCard(found, schema.instances?.length)),
    );
  return [
    heading("Chains"),
    note(
      "Reliable schemas that can come just before or just after this one, and the condition that ",
      "links them. ",
      data.searched
        ? "A link is left out if it needs conditions that the steps never showed together."
        : "Without the steps, this page cannot tell which binary sensors exclude each other.",
    ),
    element(
      "div",
      { class: "pair" },
      column("before", "Set it up →", before),
      column("after", "→ It sets up", after),
    ),
  ];
}
