
// The two views of a step: the arrays, and each warp's sectors and banks.

const MOST_CELLS = 32; // along a side; a larger array shows the part that is being touched
const SIDES = [44, 38, 30, 24, 14, 10, 7, 5]; // of a cell, in pixels
const SMALLEST_WITH_TEXT = 24;
const MOST_REQUESTS = 200;
const MOST_IN_LEGEND = 16;

const byId = (id) => document.getElementById(id);

// Strings among `children` become text nodes, never markup.
function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

// The golden angle keeps neighbouring numbers far apart in hue.
function colour(number, strong) {
  const hue = (282 + number * 137.508) % 360;
  return strong
    ? `light-dark(oklch(0.8 0.13 ${hue}), oklch(0.5 0.13 ${hue}))`
    : `light-dark(oklch(0.92 0.06 ${hue}), oklch(0.37 0.07 ${hue}))`;
}

// A stripe for each of the first few numbers.
function painted(made, numbers, strong) {
  const shown = [...numbers].slice(0, 6);
  const stripes = shown.map((number, at) => `${colour(number, strong)} ${(100 * at) / shown.length}% ${(100 * (at + 1)) / shown.length}%`);
  if (shown.length > 0) made.style.setProperty("--paint", `linear-gradient(90deg, ${stripes})`);
  return made;
}

const panels = run.arrays.map((array, number) => {
  const panel = element("div", "array");
  panel.dataset.name = array.name;
  panel.tabIndex = 0;
  panel.setAttribute("role", "group");
  panel.setAttribute("aria-label", `Array ${array.name}`);
  panel.addEventListener("focus", () => pointed?.number === number || point(number, array.top * array.columns + array.left));
  panel.addEventListener("keydown", (event) => moveInArray(event, number));
  byId(array.memory === "shared" ? "shared" : "global").lastChild.append(panel);
  Object.assign(array, { top: 0, left: 0 });
  return panel;
});
byId("shared").hidden = !run.arrays.some(({ memory }) => memory === "shared");

let pointed = null;
let side = SIDES[0];

// Takes the largest cells with which all arrays are in sight. Small arrays keep their numbers, and scroll instead.
function fitCells() {
  const areSmall = run.arrays.every(({ rows, columns }) => rows <= 16 && columns <= 16);
  const stage = byId("stage");
  for (side of SIDES.filter((side) => !areSmall || side >= SMALLEST_WITH_TEXT)) {
    draw();
    if (stage.scrollHeight <= stage.clientHeight && stage.scrollWidth <= stage.clientWidth) break;
  }
}

function bringIntoView(array, index) {
  const start = (at, old, count) => (at >= old && at < old + MOST_CELLS ? old : Math.max(0, Math.min(at - (at % MOST_CELLS), count - MOST_CELLS)));
  array.top = start(Math.floor(index / array.columns), array.top, array.rows);
  array.left = start(index % array.columns, array.left, array.columns);
}

function drawArray(number, step, faults, focus) {
  const array = run.arrays[number];
  const cells = cellsAfter(number, step);
  const faulty = faults.filter((fault) => fault.array === number).map(({ index }) => index);
  const isInside = (index) => index >= 0 && index < array.size;
  focus ??= [...faulty, ...cells.touchedNow].find(isInside);
  if (focus !== undefined) bringIntoView(array, focus);
  const [rows, columns] = [Math.min(array.rows, MOST_CELLS), Math.min(array.columns, MOST_CELLS)];
  const hasText = side >= SMALLEST_WITH_TEXT;

  const cell = (index) => {
    const { value, readers, writers } = cells.at(index);
    const text = hasText ? numberText(value, side > 30 ? 3 : 2) : "";
    const made = element("div", "cell", isInside(index) ? text : cellName(array, index));
    made.dataset.index = index;
    made.classList.toggle("unset", value === null && array.starts !== "input" && isInside(index));
    made.classList.toggle("beyond", !isInside(index));
    made.classList.toggle("fault", faulty.includes(index));
    if (writers.size + readers.size > 0) made.classList.add(writers.size > 0 ? "written" : "read");
    made.addEventListener("pointerenter", () => point(number, index));
    return painted(made, writers.size > 0 ? writers : readers, writers.size > 0 || !hasText);
  };
  const grid = element("div", "cells", element("div", ""));
  grid.style.gridTemplateColumns = `auto repeat(${columns}, ${hasText ? "auto" : `${side}px`})`;
  const label = (at, shown) => (hasText || at % 8 === 0 ? `${shown}` : "");
  for (let j = array.left; j < array.left + columns; j++) grid.append(element("div", "tick top", label(j, j)));
  for (let i = array.top; i < array.top + rows; i++) {
    grid.append(element("div", "tick left", array.rows === 1 && !array.isMatrix ? "" : label(i, array.isMatrix ? i : i * array.columns)));
    for (let j = array.left; j < array.left + columns && i * array.columns + j < array.used; j++) grid.append(cell(i * array.columns + j));
  }

  const isPart = rows < array.rows || columns < array.columns;
  const size = array.used < array.size ? `${array.used} of ${array.size} used` : array.shape.join(" × ");
  const panel = panels[number];
  panel.style.setProperty("--side", `${side}px`);
  panel.style.setProperty("--type", `${Math.max(10, side / 3)}px`);
  panel.classList.toggle("dense", !hasText);
  panel.replaceChildren(element("h3", "", array.name, element("small", "", size + (isPart ? ", in part" : ""))), grid);
  const beyond = [...new Set([...faulty, ...cells.touchedNow])].filter((index) => index !== undefined && !isInside(index));
  if (beyond.length > 0) panel.append(element("div", "outside", "out of bounds:", ...beyond.slice(0, 4).map(cell)));
}

function drawLegend({ block }) {
  const threads = block.size[0] * block.size[1] * block.size[2];
  const item = (sample, words) => element("span", "", sample, words);
  const items = [];
  for (let thread = 0; thread < Math.min(threads, MOST_IN_LEGEND); thread++) {
    items.push(item(painted(element("span", "cell"), [thread], true), `${thread === 0 || threads <= 4 ? "thread " : ""}${threadName(thread, block)}`));
  }
  if (threads > MOST_IN_LEGEND) items.push(element("span", "", `and ${threads - MOST_IN_LEGEND} more`));
  items.push(item(element("span", "cell read"), "read"), item(element("span", "cell written"), "written"));
  items.push(item(element("span", "cell unset"), "uninitialised"));
  byId("legend").replaceChildren(...items);
}

function point(number, index) {
  pointed = { number, index };
  drawInspector(currentStep());
}

function moveInArray(event, number) {
  const array = run.arrays[number];
  if (event.key === "Escape") panels[number].blur();
  const move = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -array.columns, ArrowDown: array.columns }[event.key];
  if (move === undefined) return;
  event.preventDefault();
  event.stopPropagation();
  const index = Math.max(0, Math.min((pointed.number === number ? pointed.index : 0) + move, array.used - 1));
  drawArray(number, currentStep(), currentFaults(), index);
  point(number, index);
}

const VERBS = { read: "read", write: "wrote", atomic: "atomically changed" };

// Who has read and written the cell that is pointed at, the latest first.
function drawInspector(step) {
  document.querySelector(".pointed")?.classList.remove("pointed");
  if (!pointed) return byId("inspector").replaceChildren(element("p", "", "Point at a cell to see who has read and written it."));
  const { number, index } = pointed;
  panels[number].querySelector(`[data-index="${index}"]`)?.classList.add("pointed");
  const history = [];
  eachTouch(number, step, (touch, request, isNow) => touch.index === index && history.push({ ...touch, ...request, isNow }));
  const lines = history.slice(-MOST_REQUESTS).reverse().map(({ thread, block, phase, action, value, place, isNow }) => {
    const what = `${VERBS[action]} ${action === "atomic" ? "it to " : ""}${value === null ? "it" : numberText(value, 7)}`;
    const when = isNow ? "in this step" : `in phase ${phase + 1}`;
    const words = `Thread ${threadName(thread, block)} of block ${blockName(block)} ${what} at line ${run.places[place].line}, ${when}`;
    return element("p", isNow ? "now" : "", painted(element("span", "dot"), [thread], true), words);
  });
  const { value } = cellsAfter(number, step).at(index);
  const heading = element("h3", "", cellName(run.arrays[number], index) + (value === null ? "" : ` = ${numberText(value, 7)}`));
  byId("inspector").replaceChildren(heading, ...(lines.length > 0 ? lines : [element("p", "", "No thread has touched it yet.")]));
}

function drawRequest({ warp, place, array: number, action, cost, least, touches, block }) {
  const array = run.arrays[number];
  const isShared = array.memory === "shared";
  const lanes = Array.from({ length: 32 }, () => element("div", "lane"));
  for (const { thread, index, unit } of touches.toReversed()) {
    const lane = painted(lanes[thread % 32], [unit], true);
    lane.textContent = isShared ? unit : unit % 100;
    lane.title = `thread ${threadName(thread, block)}: ${cellName(array, index)}, ${isShared ? "bank" : "sector"} ${unit}`;
    lane.classList.toggle("conflict", isShared && cost > least && touches.some((other) => other.unit === unit && other.index !== index));
  }
  const price = plural(cost, isShared ? "wavefront" : "sector") + (cost > least ? `, where ${least} could do` : "");
  const words = `Warp ${warp} ${VERBS[action]} ${array.name} (${array.memory}) at line ${run.places[place].line}`;
  return element("div", "request", element("span", cost > least ? "cost wasteful" : "cost", price), words, element("div", "lanes", ...lanes));
}

function drawWarps({ from, to }) {
  const key =
    "Each strip is one memory instruction of one warp, with a box for each of its 32 lanes. Global memory moves in sectors of 32 bytes: " +
    "a box has the last digits of its sector, and fewer colours are better. Shared memory has 32 banks: a box has its bank, and lanes that " +
    "want different words of one bank, underlined in red, take a wavefront each.";
  const shown = requests.slice(from, Math.min(to, from + MOST_REQUESTS)).map(drawRequest);
  const rest = to - from - shown.length;
  const last = rest > 0 ? `${rest} more in this step: step by access to see them.` : from === to ? "No memory is touched in this step." : "";
  byId("warps-view").replaceChildren(element("p", "", key), ...shown, element("p", "", last));
}
