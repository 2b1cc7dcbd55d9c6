// A run's page: one view at a time.

const VIEWS = {
  schemas: showList,
  schema: showSchema,
  maps: showMaps,
  whatif: showWhatIf,
  hidden: showHidden,
  run: showRun,
  terms: () => {},
};
let lastShown;

function showView(values) {
  const usual = values.schema ? "schema" : "schemas";
  const view = Object.hasOwn(VIEWS, values.view) ? values.view : usual;
  for (const name of Object.keys(VIEWS)) {
    byId(`view-${name}`).hidden = name !== view;
    byId(`tab-${name}`).href = hashOf({ ...values, view: name === usual ? "" : name });
    byId(`tab-${name}`).setAttribute("aria-current", name === view ? "page" : "false");
  }
  VIEWS[view](values);
  // A new view is read from its top. One that Back returns to is marked, and keeps its place.
  const shown = view === "schema" ? `${view} ${values.schema}` : view;
  if (lastShown && shown !== lastShown) {
    byId(`view-${view}`).querySelector("h2").focus({ preventScroll: true });
    if (!history.state) scrollTo(0, 0);
  }
  history.replaceState("seen", "");
  lastShown = shown;
}

byId("summary").textContent = summary();
setUpList();
setUpMaps();
setUpWhatIf();
follow(showView);
