// The run: its levels, its mistakes, and how it was made.

const { run } = data;

function levelsPart() {
  const named = (values, say) => values.map((value, at) => [`level ${at + 1}`, value, say(value)]);
  const error = (value) => value.toFixed(4);
  const [first] = run.scores;
  const errors =
    first &&
    bars(`Wrong items a step, on ${counted(first.steps, "held-back step")}`, [
      ["no change", first.no_change_wrong_items, error(first.no_change_wrong_items)],
      ...named(
        run.scores.map((score) => score.wrong_items),
        error,
      ),
    ]);
  return [
    heading("Levels"),
    element(
      "div",
      { class: "pair" },
      bars("Schemas that each level added", named(run.added, whole)),
      errors,
    ),
    table(run.levels.header, run.levels.rows),
  ];
}

function mistakesPart() {
  const score = run.scores.at(-1);
  if (!score)
    return paragraph(
      "Not measured. The ",
      code("learn"),
      " command measures them, given 20 steps or more.",
    );
  const steps = counted(score.steps - score.unscored_steps, "held-back step");
  const part = (header, errors, say) => {
    const rows = Object.entries(errors).map(([name, both]) => [name, ...both.map(say)]);
    return rows.length > 0 && table([...header, "predicting no change"], rows);
  };
  return [
    paragraph(
      score.wrong_steps
        ? `It erred in ${percent(score.wrong_steps)} of ${steps}.`
        : `No mistakes in ${steps}.`,
    ),
    part(["sensor", "steps wrong"], score.worst_sensors, percent),
    part(["number", "root mean square error"], score.numbers, (error) => error.toPrecision(4)),
  ];
}

function showRun() {
  fill(
    byId("facts"),
    levelsPart(),
    heading("Mistakes"),
    element("div", { id: "mistakes" }, mistakesPart()),
    run.noise && paragraph(run.noise),
    heading("Settings"),
    element(
      "dl",
      {},
      [...run.facts, ...run.settings].map(([name, value]) => [
        element("dt", {}, name),
        element("dd", {}, value),
      ]),
    ),
    heading("How the columns were read"),
    table(["column", "read as", "values"], run.columns),
  );
}

function summary() {
  const held = (have, all, noun) => (have < all ? `${whole(have)} of ` : "") + counted(all, noun);
  const parts = [
    held(listed.length, run.schemas, "schema"),
    held(data.maps.length, run.maps, "map"),
  ];
  return (
    `This page holds ${parts.join(" and ")}. Learner: ${run.learner}` +
    (run.steps ? `, on ${counted(run.steps, "step")}.` : ".")
  );
}
