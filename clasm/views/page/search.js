// Finding schemas by the filters in the address.

const lowerText = everyLiteral.map((literal) => symbol(literal).toLowerCase());
const literalsByText = groupedBy(everyLiteral, (literal) => [lowerText[literal]]);
const literalsBySensor = groupedBy(everyLiteral, (l) => [itemOf(l).sensor.toLowerCase()]);
const actionsByName = groupedBy(actions, (action) => [action.name.toLowerCase()]);
const isName = (text) => [literalsByText, literalsBySensor, actionsByName].some((n) => n.has(text));

// Terms are parted by "&" or by spaces, unless those are part of a name.
function termsOf(query) {
  const parted = (text, [joint, ...finer]) =>
    isName(text) || !joint
      ? [text]
      : text.split(joint).flatMap((part) => parted(part.trim(), finer));
  const typed = query.toLowerCase().replace(/& \d+ more/g, "");
  return parted(typed.trim(), [/ & /, /\s+/]).filter((term) => term && term !== "&");
}

// A whole name means just that, so `floor=1` is not `floor=10`. Anything else is part of a name.
function literalsOf(term, { eitherWay = false, exact = false } = {}) {
  const named = literalsByText.get(term);
  if (named) return eitherWay ? [...named, ...named.filter(isOn).map(negated)] : named;
  if (exact || isName(term)) return literalsBySensor.get(term) ?? [];
  return everyLiteral.filter((literal) => lowerText[literal].includes(term));
}

function holding(sides, literals) {
  const wanted = new Uint8Array(everyLiteral.length);
  for (const literal of literals) wanted[literal] = 1;
  return (schema) => sides.some((side) => schema[side].some((literal) => wanted[literal]));
}

const onSide = (side, query) => termsOf(query).map((term) => holding([side], literalsOf(term)));
const anywhere = (term, exact) =>
  holding(["context", "result"], literalsOf(term, { eitherWay: true, exact }));

function mentioning(term) {
  const partly = (action) => !isName(term) && action.name.toLowerCase().includes(term);
  const named = new Set(actionsByName.get(term) ?? actions.filter(partly));
  const holds = anywhere(term);
  return (schema) => named.has(schema.action) || holds(schema);
}

// A general schema is also found by any of its instances.
const formsOf = (schema) => [schema, ...(schema.instances ?? [])];

// Text that holds a schema finds that one. Failing that, its three parts are filters.
function textTests(query, among) {
  const parts = query.match(/<(.*)\|(.*)\|(.*)>/);
  if (!parts) return termsOf(query).map(mentioning);
  const isPasted = (schema) =>
    query.includes(`| ${schema.action.name} |`) &&
    schema.result.some((literal) => query.includes(symbol(literal))) &&
    [shortText, wholeText].some((text) => query.includes(text(schema)));
  if (among.some((schema) => formsOf(schema).some(isPasted))) return [isPasted];
  const [, context, action, result] = parts.map((part) => part.trim());
  const taken = (schema) => !action || schema.action.name === action;
  return [...onSide("context", context), taken, ...onSide("result", result)];
}

// The test that a schema among these must pass.
function filterOf(filters, among) {
  const { q = "", context = "", result = "", item, action, level } = filters;
  const tests = [
    ...textTests(q, among),
    ...onSide("context", context),
    ...onSide("result", result),
  ];
  if (item?.trim()) tests.push(anywhere(item.trim().toLowerCase(), true));
  if (action) tests.push((schema) => schema.action.name === action);
  return (schema) =>
    (!level || schema.level === +level) &&
    schema.reliability >= (+filters.reliability || 0) &&
    schema.activations >= (+filters.activations || 0) &&
    formsOf(schema).some((form) => tests.every((test) => test(form)));
}
