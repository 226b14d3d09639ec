
// The controls, the source, and the words around a step.

const state = { size: "barrier", at: 0, view: "arrays", timer: null, file: null };

const currentSteps = () => steps[state.size];
const currentStep = () => currentSteps()[state.at];
const currentFaults = () => run.faults.filter((fault) => stepOfFault(fault, currentSteps()) === state.at);

function drawSource(step, faults) {
  const active = requests.slice(step.from, step.to).map(({ place }) => run.places[place]);
  const barrier = step.barrier === null ? [] : [run.places[step.barrier]];
  const faulty = faults.flatMap((fault) => [fault.place, ...fault.parties.map(({ place }) => place)]).filter(Boolean);
  const marked = [...faulty, ...active, ...barrier];
  const first = marked.find(({ isPtx }) => !isPtx) ?? marked[0];
  const pane = byId("source");
  if (first && first.file !== state.file) {
    byId("file").textContent = state.file = first.file;
    const text = run.sources[first.file] ?? "// This file was not found. Say where it is with --source DIR.";
    pane.replaceChildren(...text.trimEnd().split("\n").map((line, at) => {
      const [, code, comment] = line.match(/^(.*?)(\/\/.*)?$/s);
      return element("div", "line", element("span", "number", `${at + 1}`), element("span", "code", code, element("span", "comment", comment ?? "")));
    }));
  }
  const lineOf = (place) => (place?.file === state.file ? pane.children[place.line - 1] : undefined);
  for (const [mark, places] of Object.entries({ active, barrier, fault: faulty })) {
    pane.querySelectorAll(`.${mark}`).forEach((line) => line.classList.remove(mark));
    places.forEach((place) => lineOf(place)?.classList.add(mark));
  }
  const offset = lineOf(first)?.offsetTop;
  if (offset < pane.scrollTop || offset > pane.scrollTop + pane.clientHeight * 0.8) pane.scrollTop = offset - pane.clientHeight / 3;
}

function describe({ block, phase, from, to, barrier }) {
  const names = (wanted) => {
    const touched = requests.slice(from, to).filter(({ action }) => wanted.includes(action));
    return new Intl.ListFormat("en-GB").format(new Set(touched.map(({ array }) => run.arrays[array].name)));
  };
  const deeds = [["reads", names(["read"])], ["writes", names(["write"])], ["atomically changes", names(["atomic"])]]
    .filter(([, arrays]) => arrays)
    .map((deed) => deed.join(" "));
  if (barrier !== null) deeds.push(`waits at the barrier on line ${run.places[barrier].line}`);
  const launch = run.entries.length > 1 ? `${run.entries[block.launch]}, block` : "Block";
  const phases = block.intervals.length > 1 ? `, phase ${phase + 1} of ${block.intervals.length}` : "";
  const warp = state.size === "access" && from < to ? `warp ${requests[from].warp} ` : "";
  return [element("b", "", `${launch} ${blockName(block)}${phases}: `), `${warp}${deeds.join("; ") || "touches no memory"}.`];
}

function drawFaults(here) {
  byId("faults").replaceChildren(...run.faults.map((fault) => {
    const report = element("div", here.includes(fault) ? "report here" : "report", element("p", "", element("b", "", `${fault.kind}: `), fault.message));
    const at = stepOfFault(fault, currentSteps());
    if (fault.isBeyondRecording) {
      report.append(element("p", "", `This page does not have that block. Run again with --only-block ${fault.block}.`));
    } else if (here.includes(fault)) {
      report.append(element("p", "", fault.cure ?? ""));
    } else if (at >= 0) {
      report.prepend(element("button", "", "Go there"));
      report.firstChild.addEventListener("click", () => go(at));
    }
    return report;
  }));
}

function draw() {
  const [step, faults] = [currentStep(), currentFaults()];
  Object.assign(byId("slider"), { max: currentSteps().length - 1, value: state.at });
  byId("counter").textContent = `Step ${state.at + 1} of ${currentSteps().length}`;
  byId("status").replaceChildren(...describe(step));
  for (const size of ["barrier", "access"]) byId(`by-${size}`).setAttribute("aria-pressed", size === state.size);
  for (const view of ["arrays", "warps"]) {
    byId(`show-${view}`).setAttribute("aria-pressed", view === state.view);
    byId(`${view}-view`).hidden = view !== state.view;
  }
  drawFaults(faults);
  if (state.view === "arrays") {
    run.arrays.forEach((_, number) => drawArray(number, step, faults));
    drawLegend(step);
    drawInspector(step);
  } else {
    drawWarps(step);
  }
  drawSource(step, faults);
}

// Playing stops at a fault, and at the end.
function go(at) {
  state.at = Math.max(0, Math.min(at, currentSteps().length - 1));
  const fault = currentFaults().find(({ array }) => array >= 0);
  if (fault) pointed = { number: fault.array, index: fault.index };
  if (currentFaults().length > 0 || state.at === currentSteps().length - 1) pause();
  draw();
}

function pause() {
  clearInterval(state.timer);
  state.timer = null;
  byId("play").textContent = "Play";
}

function playOrPause() {
  if (state.timer !== null) return pause();
  if (state.at === currentSteps().length - 1) go(0);
  state.timer = setInterval(() => go(state.at + 1), state.size === "barrier" ? 900 : 400);
  byId("play").textContent = "Pause";
}

// Stays in the same phase of the same block.
function setSize(size) {
  if (size === state.size) return;
  const { block, phase } = currentStep();
  state.size = size;
  go(currentSteps().findIndex((step) => step.block === block && step.phase === phase));
}

function setView(view) {
  state.view = view;
  draw();
}

function switchTheme() {
  const style = document.documentElement.style;
  const isDark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = isDark ? "light" : "dark";
}

function listen() {
  const back = () => go(state.at - 1);
  const next = () => go(state.at + 1);
  const clicks = {
    back,
    next,
    play: playOrPause,
    "by-barrier": () => setSize("barrier"),
    "by-access": () => setSize("access"),
    "show-arrays": () => setView("arrays"),
    "show-warps": () => setView("warps"),
  };
  for (const [id, action] of Object.entries(clicks)) byId(id).addEventListener("click", action);
  byId("slider").addEventListener("input", ({ target }) => go(Number(target.value)));
  window.addEventListener("resize", () => state.view === "arrays" && fitCells());
  const keys = {
    arrowleft: back,
    arrowright: next,
    " ": playOrPause,
    home: () => go(0),
    end: () => go(Infinity),
    s: () => setSize(state.size === "barrier" ? "access" : "barrier"),
    v: () => setView(state.view === "arrays" ? "warps" : "arrays"),
    t: switchTheme,
  };
  document.addEventListener("keydown", (event) => {
    const action = keys[event.key.toLowerCase()];
    const pressesButton = event.key === " " && event.target.tagName === "BUTTON";
    if (!action || pressesButton || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    action();
  });
}

const title = [...new Set(run.entries)].join(", ") || "No launch";
byId("title").textContent = title;
document.title = `${title} · warplab`;
byId("facts").textContent = run.facts.join(" · ");
byId("theme").addEventListener("click", switchTheme);
if (run.cut) {
  byId("cut").hidden = false;
  byId("cut").textContent =
    `This run is too large to draw whole. The page keeps its start, which reaches into ${run.blocks.length.toLocaleString("en")} of ` +
    `its ${plural(run.totalBlocks, "block")}. Pick a later block with --only-block X,Y,Z.`;
}
if (steps.barrier.length === 0) {
  byId("status").textContent = "No thread ran, so there is nothing to step through.";
  drawFaults([]);
} else {
  listen();
  // One block with no barrier would be over in one step.
  if (steps.barrier.length === 1) state.size = "access";
  const atFaults = run.faults.map((fault) => stepOfFault(fault, currentSteps())).filter((at) => at >= 0);
  go(atFaults.length > 0 ? Math.min(...atFaults) : 0);
  fitCells();
}
