// One schema, whole.

const overriders = groupedBy(listed, (schema) => schema.overrides);

function conditionsOf(title, literals) {
  const own = (literal) => {
    const { text, sensor } = itemOf(literal);
    const to = hiddenItems.has(sensor) ? { view: "hidden", state: sensor } : { item: text[1] };
    const attributes = { href: hashOf(to), class: isOn(literal) ? "chip on" : "chip" };
    return element("a", { ...attributes, title: phrase(literal) }, code(symbol(literal)));
  };
  // Hundreds of links would stand between the keyboard and the rest of the page.
  const plain = (literal) => (isOn(literal) ? own(literal) : chip(code(symbol(literal))));
  const chips = literals.map(literals.length > MOST_SHOWN ? plain : own);
  return [element("dt", {}, title), element("dd", {}, chips.length ? chips : "always")];
}

function claimOf(schema) {
  const { successes, activations, reliability, low, high, action, level } = schema;
  const fact = (name, ...said) => [element("dt", {}, name), element("dd", {}, said)];
  const composite = action.composite && aside(` a composite action: ${action.words}`);
  return element(
    "dl",
    { id: "claim" },
    conditionsOf("context", schema.context),
    fact("action", code(action.name), composite),
    conditionsOf("result", schema.result),
    fact(
      "reliability",
      `${reliability.toFixed(3)}: it held in ${whole(successes)} of `,
      `${counted(activations, "activation")}. The 95% interval is ${low} to ${high}.`,
    ),
    fact("level", level),
    schema.general && fact("instance of", cited(schema.general), aside(" whose counts it has")),
  );
}

function originsOf(schema) {
  const read = schema.nodes.filter((nodes) => nodes.length);
  const origin = (harvested, at) =>
    element("li", {}, rated(harvested), " ", nodeLinks(schema.nodes[at]));
  let said = "It was read off the marked nodes.";
  if (schema.origins.length) {
    said = `It was refined from ${counted(schema.origins.length, "harvested schema")}.`;
    if (schema.frame) said += " Their variables may be centred on another place.";
  } else if (!read.length) {
    said = data.run.maps
      ? "No node in this page holds it. Refinement can find a schema in the counts alone."
      : "This learner has no maps.";
  }
  const homes = [...new Set(read.map(([map]) => map))];
  const sheets = growing(
    homes,
    (map) => smallSheet(map, schema),
    element("div", { class: "sheets" }),
    2,
  );
  const origins = schema.origins.length
    ? growing(schema.origins, origin, element("ul"), 3)
    : read.map(nodeLinks);
  return [
    heading("Where it came from"),
    note(said),
    sheets,
    element("div", { id: "origins" }, origins),
  ];
}

function casesOf(schema) {
  const title = heading("Steps where it held and failed");
  if (!data.searched) {
    return [
      title,
      note(
        "This page was written without steps. ",
        code("clasm.report_page(model, steps)"),
        " adds them.",
      ),
    ];
  }
  if (!schema.cases) return [title, note("The page had no room for this schema's steps.")];
  const cells = ([number, held, form]) => {
    const step = data.steps[number];
    const instance = schemas[form].general && element("div", {}, cited(schemas[form]));
    const verdict = element(
      "strong",
      { class: held ? "held" : "failed" },
      held ? "held" : "failed",
    );
    return [
      [verdict, instance],
      whole(number),
      stateOf(step.before, schemas[form]),
      step.action,
      changesOf(step, schemas[form]),
    ];
  };
  const never = (way) => !schema.cases.some(([, held]) => held === way);
  const lacks = never(true)
    ? never(false)
      ? "was never activated"
      : "never held"
    : never(false) && "never failed";
  return [
    title,
    note(
      `The earliest among the first ${counted(data.searched, "step")}.`,
      lacks && ` In those, it ${lacks}.`,
    ),
    element(
      "div",
      { id: "cases" },
      schema.cases.length > 0 &&
        table(["outcome", "step", "before", "action", "changes"], schema.cases, cells),
    ),
  ];
}

function relativesOf(schema) {
  const part = (id, title, said, some) =>
    some.length > 0 &&
    element(
      "div",
      { id },
      heading(`${title} (${whole(some.length)})`),
      note(said),
      schemaLines(some),
    );
  const overridden = schema.overrides.map((id) => withId.get(`${id}`)).filter(Boolean);
  const winners = overriders.get(schema.id) ?? [];
  return [
    part(
      "instances",
      "Instances",
      "It is general, and stands for each of these.",
      schema.instances,
    ),
    part(
      "overrides",
      "It overrides",
      "Where both are activated, this one decides: it is more specific.",
      overridden,
    ),
    part("overridden", "It is overridden by", "Where both are activated, these decide.", winners),
    !overridden.length && !winners.length && note("It overrides no schema, and none overrides it."),
    schema.abridged &&
      note(
        "The page had no room for its origins and instances. ",
        code("clasm show --ground"),
        " lists instances.",
      ),
  ];
}

function showSchema({ schema: id }) {
  const schema = withId.get(id);
  if (!schema) {
    const said = id ? `This page has no schema ${id}. ` : "";
    return fill(
      byId("whole"),
      paragraph(said, link({ view: "schemas" }, {}, "Choose one from the list.")),
    );
  }
  const own = listedOf(schema);
  fill(
    byId("whole"),
    element("p", { class: "claim" }, code(shortText(schema))),
    element("p", { id: "sentence" }, sentence(schema)),
    note("Its address is ", element("a", { href: hashOf({ schema: id }) }, `#schema=${id}`), "."),
    claimOf(schema),
    originsOf(own),
    casesOf(own),
    relativesOf(own),
    chainsOf(schema),
    planUsing(own),
  );
}
