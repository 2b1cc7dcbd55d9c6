// Conditions, actions and schemas, as lexicon.py wrote them.

const { items, actions } = data.lexicon;
const MOST_SHOWN = 8; // conditions on either side of a shortened schema

// A literal is twice its item's index, plus 1 for On.
const itemOf = (literal) => items[literal >> 1];
const isOn = (literal) => literal & 1;
const negated = (literal) => literal ^ 1;
const symbol = (literal) => itemOf(literal).text[isOn(literal)];
const phrase = (literal) => itemOf(literal).words[isOn(literal)];
const everyLiteral = Array.from({ length: 2 * items.length }, (_, literal) => literal);

// A number -n stands for the n items after the last one named, with its value.
function unrolled(runs) {
  const literals = new Array(runs.reduce((size, run) => size + (run < 0 ? -run : 1), 0));
  let at = 0;
  for (const run of runs) {
    if (run >= 0) literals[at++] = run;
    else for (const end = at - run; at < end; at++) literals[at] = literals[at - 1] + 2;
  }
  return literals;
}

const schemas = data.lexicon.schemas.map(
  ([context, action, result, successes, activations, low, high, level]) => ({
    context: unrolled(context),
    action: actions[action],
    result: unrolled(result),
    reliability: activations ? successes / activations : 0,
    ...{ successes, activations, low, high, level },
  }),
);

const conjunction = (literals) => literals.map(symbol).join(" & ");
const wholeText = ({ context, action, result }) =>
  `<${conjunction(context)} | ${action.name} | ${conjunction(result)}>`;

const onFirst = (literals) => literals.filter(isOn).concat(literals.filter((l) => !isOn(l)));

// Of many conditions, those that are On, and a count of the rest.
function few(literals, say, rest) {
  if (literals.length <= MOST_SHOWN) return literals.map(say);
  return [
    ...onFirst(literals)
      .slice(0, MOST_SHOWN - 1)
      .map(say),
    rest(literals.length - MOST_SHOWN + 1),
  ];
}

function shortText({ context, action, result }) {
  const side = (literals) => few(literals, symbol, (count) => `${count} more`).join(" & ");
  return `<${side(context)} | ${action.name} | ${side(result)}>`;
}

function sentence({ context, action, result, frame }) {
  const rest = (count) => `${count} more conditions hold`;
  const side = (literals) => few(literals, phrase, rest).join(" and ");
  const when = context.length ? `When ${side(context)}, after` : "After";
  return `${when} ${action.words}, ${side(result)}${frame ? ", whatever the variables are" : ""}.`;
}

// A schema's text. It leads to the schema's own view if it has one, and can be opened if it is cut.
function cited(schema) {
  const text = code(shortText(schema));
  const own = { schema: schema.id, view: "", map: "", node: "" };
  const shown = schema.id === undefined ? text : link(own, {}, text);
  if (Math.max(schema.context.length, schema.result.length) <= MOST_SHOWN) return shown;
  const button = element("button", { type: "button", class: "more inline" }, "Show all");
  button.onclick = () => {
    const opening = button.textContent === "Show all";
    text.textContent = (opening ? wholeText : shortText)(schema);
    button.textContent = opening ? "Shorten" : "Show all";
  };
  return [shown, " ", button];
}

const rated = (schema) => [cited(schema), " ", aside(schema.reliability.toFixed(2))];
const schemaLines = (some, first) =>
  growing(some, (schema) => element("li", {}, rated(schema)), element("ul"), first);
