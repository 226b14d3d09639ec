// Each access of a warp, lane by lane, with what it costs.

/**
 * A byte's sector of global memory, or its bank of shared memory.
 * @param {number} region @param {number} byte
 */
function unitOf(region, byte) {
  const { isShared, start } = run.regions[region];
  return isShared ? Math.floor((start + byte) / 4) % 32 : Math.floor(byte / 32);
}

/**
 * The names of the arrays that an access touches.
 * @param {Access} access @param {Step} step
 */
function namesIn({ pattern, origin }, step) {
  const ends = [pattern.touches[0], pattern.touches[pattern.touches.length - 1]];
  return ends.map(([, offset]) => cellAt(pattern.region, origin + offset, step)?.array.name ?? run.regions[pattern.region].name);
}

/** @param {Access} access @param {Step} step */
function drawAccess(access, step) {
  const { warp, place, region, action, means, cost, touches } = access.pattern;
  const { isShared } = run.regions[region];
  const verb = means === "mbarrier" ? "uses an mbarrier in" : VERBS[action];
  const words = `Warp ${warp} ${verb} ${listed(new Set(namesIn(access, step)))}${ownerInWords(access)} (${isShared ? "shared" : "global"}) at ${placeName(run.places[place])}`;
  const uncounted = { thread: "atomics", copy: "TMA's accesses", "tensor cores": "the tensor cores' reads", mbarrier: "mbarriers" }[means];
  const price = cost ? plural(cost[0], isShared ? "wavefront" : "sector") + (isWasteful(access) ? `, where ${cost[1]} could do` : "") : `${uncounted} are not counted`;
  const request = element("div", "request", element("span", isWasteful(access) ? "cost wasteful" : "cost", price), words);
  // An engine's pieces are no lanes.
  if (!cost && means !== "thread") return request;

  const lanes = Array.from({ length: 32 }, () => element("div", "lane"));
  for (const [lane, offset, slot, conflicts] of touches) {
    const [unit, cell] = [unitOf(region, access.origin + offset), cellAt(region, access.origin + offset, step)];
    const made = slot < 0 ? lanes[lane] : painted(lanes[lane], [unit], true);
    made.textContent = slot < 0 ? "✕" : unit < 100 ? `${unit}` : `…${`${unit}`.slice(-2)}`;
    made.classList.toggle("conflict", conflicts === 1);
    made.classList.toggle("followed", threadOf(access, lane) === followedIn(step));
    if (cell && access.owner === access.block) made.addEventListener("click", () => pin(cell));
  }
  request.append(element("div", "lanes", ...lanes));
  return request;
}

/** Over the whole page, as `--counters` would have it. */
function totalsInWords() {
  if (run.isSample) return SAMPLE_IN_WORDS;
  const totals = { wasteful: 0, sectors: 0, fewest: 0, wavefronts: 0, conflicts: 0 };
  for (const entry of entries) {
    if (entry.kind !== "access" || !entry.pattern.cost) continue;
    const [[paid, fewest], { isShared }] = [entry.pattern.cost, run.regions[entry.pattern.region]];
    totals.wasteful += Number(paid > fewest);
    totals[isShared ? "wavefronts" : "sectors"] += paid;
    totals[isShared ? "conflicts" : "fewest"] += isShared ? paid - fewest : fewest;
  }
  return (
    `${isPartial ? "On this page" : "In the whole run"}: ${plural(totals.wasteful, "wasteful access")}. ` +
    `${plural(totals.sectors, "sector")}, where ${thousands(totals.fewest)} could do. ` +
    `${plural(totals.wavefronts, "wavefront")}, with ${plural(totals.conflicts, "bank conflict")}.`
  );
}

/** @param {Step} step */
function drawWarps(step) {
  byId("totals").textContent ||= totalsInWords();
  const strips = paged(accessesIn(step, followedIn(step)), (access) => drawAccess(access, step));
  byId("requests").replaceChildren(...(strips.length > 0 ? strips : [element("p", "", "There is no access to show in this step.")]));
}

/** Goes round to the start if there is none further on. */
function goToNextWaste() {
  const here = currentStep();
  const from = state.by === "access" ? here.to : here.from;
  const wasteful = (/** @type {Step} */ step) => accessesIn(step, state.thread).some(isWasteful);
  const next = stepsBy.access.find((step) => step.from >= from && wasteful(step)) ?? stepsBy.access.find(wasteful);
  if (run.isSample) return;
  if (!next) return tell(`No access${state.thread === null ? "" : " by this thread"}${isPartial ? " on this page" : ""} is wasteful.`);
  Object.assign(state, { by: "access", view: "warps" });
  go(stepsBy.access.indexOf(next));
}
