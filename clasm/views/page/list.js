// The run's schemas, and the table that lists them.

const listed = data.listed.map(({ schema, instances = [], origins = [], ...known }) =>
  Object.assign(
    schemas[schema],
    { overrides: [], nodes: [], ...known },
    {
      instances: instances.map((at) => schemas[at]),
      origins: origins.map((at) => schemas[at]),
    },
  ),
);
// An instance's id is that of its general schema and then its own number, as `show` gives it.
const withId = new Map();
for (const schema of listed) {
  withId.set(`${schema.id}`, schema);
  schema.instances.forEach((instance, at) => {
    withId.set(`${schema.id}.${at + 1}`, instance);
    Object.assign(instance, { id: `${schema.id}.${at + 1}`, general: schema });
  });
}
const listedOf = (schema) => schema.general ?? schema;

const COLUMNS = ["schema", "reliability", "activations", "level"];

function matching(filters) {
  const found = listed.filter(filterOf(filters, listed));
  const [, descending, column] = (filters.sort ?? "").match(/^(-?)(.*)/);
  if (!COLUMNS.includes(column)) return found;
  const keyed = found.map((s) => [column === "schema" ? shortText(s) : s[column], s]);
  keyed.sort(([a], [b]) => (descending ? -1 : 1) * ((a > b) - (a < b)));
  return keyed.map(([, schema]) => schema);
}

function columnHead(column, sort) {
  const order = { [column]: "ascending", [`-${column}`]: "descending" }[sort];
  const descends = order ? order === "ascending" : column !== "schema";
  const changes = { sort: (descends ? "-" : "") + column, page: "" };
  return element("th", { "aria-sort": order }, link(changes, { id: `sort-${column}` }, column));
}

function showList(filters) {
  restore(byId("filters"), filters);
  const cells = (schema) => [
    [cited(schema), element("div", { class: "muted" }, sentence(schema))],
    schema.reliability.toFixed(3),
    whole(schema.activations),
    schema.level,
  ];
  const shown = paged(matching(filters), filters, byId("pages"));
  fill(
    byId("columns"),
    COLUMNS.map((column) => columnHead(column, filters.sort)),
  );
  fill(
    byId("rows"),
    shown.map((schema) => tableRow(COLUMNS, cells(schema))),
  );
}

// As in every CSV file of clasm's, text that a spreadsheet would run gets a leading quote.
function csvCell(value) {
  const runs = /^'*[=+\-@\t\r]/.test(value) && Number.isNaN(+value);
  return `"${runs ? "'" : ""}${`${value}`.replaceAll('"', '""')}"`;
}

function saveList() {
  const header = ["id", "context", "action", "result", "reliability", "activations", "level"];
  const rows = matching(address()).map((s) => {
    const claim = [conjunction(s.context), s.action.name, conjunction(s.result)];
    return [s.id, ...claim, s.reliability, s.activations, s.level];
  });
  const lines = [header, ...rows].map((row) => `${row.map(csvCell).join(",")}\n`);
  const href = URL.createObjectURL(new Blob(["\ufeff", ...lines], { type: "text/csv" }));
  element("a", { href, download: "schemas.csv" }).click();
}

function setUpList() {
  const form = byId("filters");
  const levels = [...new Set(listed.map((schema) => schema.level))].sort((a, b) => a - b);
  offer(
    form.elements.action,
    actions.map(({ name }) => [name]),
  );
  offer(
    form.elements.level,
    levels.map((level) => [level]),
  );
  fill(
    byId("item-names"),
    items.map(({ text }) => new Option(text[1])),
  );
  bind(form, { page: "" });
  byId("save").onclick = saveList;
}
