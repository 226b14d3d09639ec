// The recording, cut into steps. Nothing here computes a value: each one was read or written by the kernel.

const run = JSON.parse(document.getElementById("run").textContent);

// Every request of the run, in order. A step is the range from..to of them.
const requests = [];
const steps = { barrier: [], access: [] };
for (const block of run.blocks) {
  block.start = requests.length;
  block.intervals.forEach((interval, phase) => {
    const from = requests.length;
    const step = { block, phase, barrier: null };
    for (const request of interval.requests) {
      request.touches = request.touches.map(([thread, index, value, unit, fault]) => ({ thread, index, value, unit, fault }));
      const at = requests.push({ ...request, block, phase }) - 1;
      steps.access.push({ ...step, from: at, to: at + 1 });
    }
    const to = requests.length;
    steps.barrier.push({ ...step, from, to, barrier: interval.barrier });
    if (interval.barrier !== null || from === to) steps.access.push({ ...step, from: to, to, barrier: interval.barrier });
  });
}

// A fault is at the access that showed it. One that no access shows, such as output never written, is at the end.
requests.forEach((request, at) => {
  for (const { fault, index } of request.touches) {
    if (fault !== null && run.faults[fault].at === undefined) Object.assign(run.faults[fault], { at, array: request.array, index });
  }
});
for (const fault of run.faults.filter((fault) => fault.at === undefined)) {
  const isTarget = ({ name, memory }) => name === fault.target?.array && memory === fault.target.memory;
  Object.assign(fault, { array: run.arrays.findIndex(isTarget), index: fault.target?.index });
  fault.isBeyondRecording = fault.block !== null && !run.blocks.some(({ position }) => `${position}` === `${fault.block}`);
}

function stepOfFault(fault, list) {
  if (fault.isBeyondRecording) return -1;
  if (fault.at !== undefined) return list.findIndex(({ from, to }) => from <= fault.at && fault.at < to);
  return list.findLastIndex(({ block }) => fault.block === null || `${block.position}` === `${fault.block}`);
}

// Calls `visit` for each touch of an array up to the end of a step. Shared memory starts afresh in each block.
function eachTouch(number, step, visit) {
  const start = run.arrays[number].memory === "shared" ? step.block.start : 0;
  for (let at = start; at < step.to; at++) {
    if (requests[at].array === number) requests[at].touches.forEach((touch) => visit(touch, requests[at], at >= step.from));
  }
}

// What each cell holds after a step, and who touched it in that step.
function cellsAfter(number, step) {
  const array = run.arrays[number];
  const cells = new Map();
  const untouched = (index) => ({
    value: array.values?.[index] ?? (array.starts === "zeroed" ? 0 : null),
    readers: new Set(),
    writers: new Set(),
  });
  const touchedNow = new Set();
  eachTouch(number, step, ({ thread, index, value }, { action }, isNow) => {
    if (!cells.has(index)) cells.set(index, untouched(index));
    const cell = cells.get(index);
    cell.value = value ?? cell.value;
    if (isNow) {
      (action === "read" ? cell.readers : cell.writers).add(thread);
      touchedNow.add(index);
    }
  });
  return { at: (index) => cells.get(index) ?? untouched(index), touchedNow: [...touchedNow] };
}

// How to lay each array out. PTX gives a shared array only a size, so the part in use is shown, as wide as the block.
run.arrays.forEach((array, number) => {
  array.size = array.shape.reduce((size, side) => size * side, 1);
  array.used = array.size;
  array.isMatrix = array.shape.length > 1;
  array.columns = array.isMatrix ? array.shape.at(-1) : 16;
  if (array.memory === "shared") {
    const own = requests.filter((request) => request.array === number);
    const last = own.flatMap(({ touches }) => touches).reduce((last, { index }) => (index < array.size ? Math.max(last, index) : last), 0);
    const width = own[0]?.block.size[0] ?? 1;
    array.used = last + 1;
    if (width > 1 && width <= 64 && array.used > width) array.columns = width;
  }
  array.columns = Math.max(1, Math.min(array.columns, array.used));
  array.rows = Math.ceil(array.used / array.columns);
});

function cellName(array, index) {
  if (!array.isMatrix || index < 0 || index >= array.size) return `${array.name}[${index}]`;
  return `${array.name}[${Math.floor(index / array.columns)}][${index % array.columns}]`;
}

// With as many coordinates as `sides` uses.
function coordinates(position, sides) {
  const used = Math.max(1, sides.findLastIndex((side) => side > 1) + 1);
  return used === 1 ? `${position[0]}` : `(${position.slice(0, used).join(", ")})`;
}

const blockName = (block) => coordinates(block.position, run.grids[block.launch]);

function threadName(thread, { size }) {
  return coordinates([thread % size[0], Math.floor(thread / size[0]) % size[1], Math.floor(thread / size[0] / size[1])], size);
}

function numberText(value, digits) {
  if (typeof value !== "number") return value ?? "";
  return Number.isInteger(value) && Math.abs(value) < 10 ** (digits + 3) ? `${value}` : `${Number(value.toPrecision(digits))}`;
}

const plural = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
