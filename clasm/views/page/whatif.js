// What if: walking through the states that the model's own transition worked out for this page.

const { starts, states, turns, actions: choices } = data.whatIf;
const numbers = new Set(everyLiteral.filter(isEffect).map((literal) => itemOf(literal).sensor));
const turnOf = (state, action) => {
  const [outcomes, reasons] = turns[state]?.[action] ?? [];
  return outcomes && { outcomes, reasons };
};

// In the address, a course is its actions' numbers, each with its outcome's unless the likeliest.
const courseText = (moves) =>
  moves.map(([a, outcome]) => (outcome ? `${a}.${outcome}` : a)).join("-");
const courseLink = (start, moves, attributes, ...children) =>
  link(
    { view: "whatif", start: start || "", do: courseText(moves), goal: "" },
    attributes,
    children,
  );

// The steps of a course, as far as they were worked out.
function walked(start, text = "") {
  const steps = [];
  let state = starts[start].state;
  for (const move of text.split("-").filter(Boolean)) {
    const [action, outcome = 0] = move.split(".").map(Number);
    const turn = turnOf(state, action);
    if (!turn?.outcomes[outcome]) break;
    const [to, chance, brought] = turn.outcomes[outcome];
    steps.push({
      ...turn,
      move: [action, outcome],
      to,
      before: states[state],
      after: states[to],
      brought,
      chance,
    });
    state = to;
  }
  return steps;
}

// Every step that can be reached from a start, with the moves up to it, the shortest first.
function* waysFrom(start) {
  const ways = new Map([[starts[start].state, []]]);
  for (const [state, way] of ways) {
    for (const action of (turns[state] ?? []).keys()) {
      const { outcomes, reasons } = turnOf(state, action);
      for (const [outcome, [to, , brought]] of outcomes.entries()) {
        const moves = [...way, [action, outcome]];
        if (!ways.has(to)) ways.set(to, moves);
        yield { moves, reasons, readings: [...states[to], ...brought] };
      }
    }
  }
}

function planUsing(schema) {
  const decides = ([, , deciding]) => deciding.some((at) => schemas[at] === schema);
  const plans = starts.flatMap((_, start) => {
    for (const { moves, reasons } of waysFrom(start))
      if (reasons.some(decides)) return [{ start, moves }];
    return [];
  });
  const line = ({ start, moves }) =>
    element(
      "li",
      {},
      `From the state of step ${whole(starts[start].step)}: `,
      courseLink(start, moves, {}, moves.map(([action]) => choices[action].name).join(", ")),
    );
  return [
    heading("Plans that use it"),
    plans.length
      ? element("ul", { id: "plans" }, plans.map(line))
      : note(
          "It decides no step among the states that ",
          link({ view: "whatif" }, {}, "What if"),
          " holds.",
        ),
  ];
}

function reasonLine([change, chance, deciding, overridden]) {
  const some = (places) =>
    joined(
      places.map((at) => cited(schemas[at])),
      ", ",
    );
  const isPlain = deciding.every((at) => schemas[at].result.length === 1 && !schemas[at].frame);
  return element(
    "li",
    {},
    !isPlain && [code(symbol(change)), " by "],
    some(deciding),
    aside(` ${percent(chance)}`),
    overridden.length > 0 &&
      folded(`and not by ${counted(overridden.length, "other")}`, some(overridden)),
  );
}

function stepCells(start, steps, at) {
  const {
    move: [action, outcome],
    chance,
    outcomes,
    reasons,
  } = steps[at];
  const earlier = steps.slice(0, at).map((step) => step.move);
  const others = outcomes.map(
    ([, odds], other) =>
      other !== outcome && [
        " ",
        courseLink(start, [...earlier, [action, other]], {}, `or ${percent(odds)}`),
      ],
  );
  const why = reasons.length
    ? growing(reasons, reasonLine, element("ul"), 3)
    : aside("no schema speaks of a change");
  return [
    `${at + 1}. ${choices[action].name}`,
    changesOf(steps[at]),
    [percent(chance), others],
    why,
  ];
}

// The readings that a start lacks and some course reaches, each with the shortest such course.
// A number has too many readings to offer.
function goalsFrom(start) {
  const goals = new Map();
  const had = new Set(states[starts[start].state]);
  const isGoal = (reading) => !had.has(reading) && !numbers.has(data.readings[reading][0]);
  for (const { moves, readings } of waysFrom(start)) {
    for (const reading of readings)
      if (isGoal(reading) && !goals.has(reading)) goals.set(reading, moves);
  }
  return goals;
}

function goalChoice(start, goals, goal) {
  const named = [...goals.keys()].map((reading) => [reading, readingText(data.readings[reading])]);
  named.sort((a, b) => a[1].localeCompare(b[1], "en", { numeric: true }));
  const select = fill(byId("course-choice").elements.goal);
  offer(select, [["", "choose a goal"], ...named]);
  restore(byId("course-choice"), { start: `${start}`, goal: goals.has(+goal) ? goal : "" });
}

function showWhatIf({ start: asked, do: course, goal }) {
  const start = placeIn(starts, asked) ?? 0;
  const goals = goalsFrom(start);
  goalChoice(start, goals, goal);
  const steps = walked(start, goals.has(+goal) ? courseText(goals.get(+goal)) : course);
  const moves = steps.map((step) => step.move);
  const now = steps.at(-1)?.to ?? starts[start].state;
  const next = (turns[now] ?? []).map(([outcomes], action) => {
    const idle = outcomes.every(([to]) => `${states[to]}` === `${states[now]}`);
    const attributes = { id: `do-${action}`, class: idle ? "button idle" : "button" };
    return courseLink(start, [...moves, [action, 0]], attributes, choices[action].name);
  });
  const options = [starts[start].option, ...moves.map(([action]) => choices[action].option)];
  const chance = steps.reduce((product, step) => product * step.chance, 1);
  fill(
    byId("course"),
    heading("Start"),
    stateOf(states[starts[start].state]),
    steps.length > 0 && [
      heading(`${counted(steps.length, "step")}, with probability ${percent(chance)}`),
      table(
        ["action", "changes", "chance", "the schemas that fire"],
        steps,
        (_, at) => stepCells(start, steps, at),
        Infinity,
      ),
      heading("Now"),
      element("div", { id: "now" }, stateOf(states[now])),
    ],
    heading("Do next"),
    element(
      "p",
      { class: "controls" },
      next,
      steps.length > 0 &&
        courseLink(start, moves.slice(0, -1), { id: "undo" }, "Undo the last step"),
    ),
    note(
      next.length
        ? "Pale actions leave the state as it is."
        : "The episode has ended here, or the page holds no more of this course.",
    ),
    folded(
      "The same on the command line, where it can go on",
      code(`clasm simulate RUN ${options.join(" ")}`),
    ),
  );
}

function setUpWhatIf() {
  const form = byId("course-choice");
  offer(
    form.elements.start,
    starts.map(({ step }, at) => [at, `the state of step ${whole(step)}`]),
  );
  bind(form, { do: "", goal: "" });
}
