// What memory holds after a step. Nothing here computes a value: each one was read or written in the run.

/** What a byte is when it is no number. */
const [UNSET, UNKNOWN, MBARRIER] = [-1, -2, -3];
const PAGE_BYTES = 4096;

/** @type {Int16Array[]} */
const decodedValues = [];

/** @param {number} number */
function bytesOf(number) {
  const hex = run.values[number];
  /** @param {number} _ @param {number} at */
  const byte = (_, at) => (hex[2 * at] === "-" ? UNSET : parseInt(hex.slice(2 * at, 2 * at + 2), 16));
  return (decodedValues[number] ??= new Int16Array(hex.length / 2).map(byte));
}

/**
 * Where a slot starts among an access's values. An atomic's has what it left, and then what it found.
 * @param {Pattern} pattern @param {number} slot
 */
const slotStart = ({ action, bytes }, slot) => slot * bytes * (action === "atomic" ? 2 : 1);

/** A region's bytes. It may be huge, so a page is made only when it is asked for. */
class Contents {
  /** @param {Int16Array} start @param {number} rest */
  constructor(start, rest) {
    this.start = start;
    this.rest = rest;
    /** @type {Int16Array[]} */
    this.pages = [];
    /** @type {number[][]} */
    this.forgotten = [];
  }

  /** @param {number} byte */
  pageOf(byte) {
    const number = Math.floor(byte / PAGE_BYTES);
    if (!this.pages[number]) {
      this.pages[number] = new Int16Array(PAGE_BYTES).fill(this.rest);
      this.pages[number].set(this.start.subarray(number * PAGE_BYTES, (number + 1) * PAGE_BYTES));
      this.forgotten.forEach((range) => this.forgetInPage(number, range));
    }
    return this.pages[number];
  }

  /** @param {number} byte */
  at(byte) {
    return this.pageOf(byte)[byte % PAGE_BYTES];
  }

  /** @param {number} number @param {number[]} range */
  forgetInPage(number, range) {
    this.pages[number].fill(UNKNOWN, ...range.map((byte) => Math.max(0, byte - number * PAGE_BYTES)));
  }

  /** @param {number[]} range */
  forget(range) {
    this.forgotten.push(range);
    this.pages.forEach((_, number) => this.forgetInPage(number, range));
  }

  /**
   * A read counts too, since it tells what was not known.
   * @param {Access} access
   */
  apply({ pattern, origin, values }) {
    const bytes = bytesOf(values);
    for (const [, offset, slot] of pattern.touches) {
      if (slot < 0) continue;
      const first = slotStart(pattern, slot);
      for (let n = 0, byte = origin + offset; n < pattern.bytes; n++, byte++) {
        this.pageOf(byte)[byte % PAGE_BYTES] = pattern.means === "mbarrier" ? MBARRIER : bytes[first + n];
      }
    }
  }
}

/**
 * The entries up to the end of a step that bear on a region.
 * @param {number} region @param {Step} step
 */
function pastOf(region, step) {
  const all = run.regions[region].isShared ? (step.block?.shared ?? []) : entriesOfRegion[region];
  return all.filter((at) => at < step.to && (entries[at].kind !== "access" || entries[at].pattern.region === region));
}

/** @type {{ step: Step, contents: Contents }[]} */
const latestContents = [];

/** @param {number} region @param {Step} step */
function contentsAfter(region, step) {
  if (latestContents[region]?.step === step) return latestContents[region].contents;
  const past = pastOf(region, step).map((at) => entries[at]);
  const fresh = past.findLastIndex(({ kind }) => kind === "contents" || kind === "gap");
  const basis = past[fresh];
  const rest = run.regions[region].isShared && !basis ? UNSET : UNKNOWN;
  const contents = new Contents(basis?.kind === "contents" ? bytesOf(basis.values) : new Int16Array(), rest);
  for (const entry of past.slice(fresh + 1)) {
    if (entry.kind === "access") contents.apply(entry);
    if (entry.kind === "lost") contents.forget([entry.from, entry.to]);
  }
  latestContents[region] = { step, contents };
  return contents;
}
