// A comparison's page: every claim of one run, under its kind of match with another's.

const KINDS = Object.keys(data.kinds);
const pairs = data.pairs.map(({ claims, ...names }) => ({
  ...names,
  claims: claims.map(([kind, result, own, other]) => ({
    kind,
    result,
    own: schemas[own],
    other: schemas[other],
  })),
}));

function matchingClaims({ claims }, { result = "", ...filters }) {
  const own = [...new Set(claims.map((claim) => claim.own))];
  const passing = new Set(own.filter(filterOf(filters, own)));
  const about = onSide("result", result);
  return claims.filter(
    (claim) => passing.has(claim.own) && about.every((test) => test({ result: [claim.result] })),
  );
}

function showClaims(filters) {
  restore(byId("filters"), filters);
  const pair = pairs[placeIn(pairs, filters.pair) ?? 0];
  const byKind = groupedBy(matchingClaims(pair, filters), (claim) => [claim.kind]);
  const kinds = KINDS.includes(filters.kind) ? [filters.kind] : KINDS;
  const choice = (kind, text) => {
    const current = (filters.kind ?? "") === kind;
    return link(
      { kind, page: "" },
      { id: `kind-${KINDS.indexOf(kind)}`, "aria-current": current },
      text,
    );
  };
  const kindCells = (kind) => [
    choice(kind, kind),
    whole(byKind.get(kind)?.length ?? 0),
    data.kinds[kind],
  ];
  fill(
    byId("kinds"),
    table(["kind", "claims", "meaning"], KINDS, kindCells),
    paragraph(choice("", "Every kind")),
  );
  const shown = paged(
    kinds.flatMap((kind) => byKind.get(kind) ?? []),
    filters,
    byId("pages"),
  );
  const cells = ({ result, own, other }) => [
    code(symbol(result)),
    rated(own),
    other && rated(other),
  ];
  fill(
    byId("claims"),
    [...groupedBy(shown, (claim) => [claim.kind])].map(([kind, claims]) => [
      heading(kind),
      table(["about", pair.run, pair.against], claims, cells, Infinity),
    ]),
  );
}

fill(
  byId("measures"),
  paragraph(`On ${data.basis}.`),
  data.warning && element("p", { id: "warning", class: "failed" }, data.warning),
  table(["", ...data.runs], data.measures),
);
offer(
  byId("filters").elements.pair,
  pairs.map(({ run, against }, at) => [at, `${run}, against ${against}`]),
);
offer(
  byId("filters").elements.action,
  actions.map(({ name }) => [name]),
);
bind(byId("filters"), { page: "" });
follow(showClaims);
