// An array: which bytes of its region are which cell.

/** A swizzled tile is a series of boxes with rows this long, and each row shuffles its chunks of 16 bytes. */
const BOX_ROW_BYTES = 128;

class Layout {
  /** @param {Declared} declared @param {number} number */
  constructor(declared, number) {
    this.declared = declared;
    this.number = number;
    this.name = declared.name;
    this.region = declared.region;
    this.isShared = run.regions[declared.region].isShared;
    /** The reader's choice, where the run does not say. @type {{ type?: string, columns?: number }} */
    this.chosen = {};
    /** The size of the part that is drawn, and the width of the blocks that use it. */
    this.used = this.measureUse();
  }

  /** Kernels often declare room for their largest block, so a plain shared array is drawn as far as it is used. */
  measureUse() {
    const used = { bytes: run.regions[this.region].bytes, blockWidth: 1 };
    if (!this.isShared || this.declared.shape) return used;
    used.bytes = 1;
    for (const entry of entries) {
      if (entry.kind !== "access" || entry.pattern.region !== this.region) continue;
      const { touches, bytes } = entry.pattern;
      for (const [, offset, slot] of touches) if (slot >= 0) used.bytes = Math.max(used.bytes, entry.origin + offset + bytes);
      used.blockWidth = blocks[entry.block].size[0];
    }
    return used;
  }

  get type() {
    return this.chosen.type ?? this.declared.type;
  }

  get elementBytes() {
    return TYPES[this.type][0];
  }

  get length() {
    return this.declared.shape ? volume(this.declared.shape) : Math.floor(run.regions[this.region].bytes / this.elementBytes);
  }

  /** How many cells are drawn. */
  get shown() {
    return this.declared.shape ? this.length : Math.min(this.length, Math.ceil(this.used.bytes / this.elementBytes));
  }

  get columns() {
    const { shape, tile } = this.declared;
    // A picture's channels lie side by side.
    if (shape) return Math.max(1, volume(shape.slice(!tile && shape.length === 3 && shape[2] <= 4 ? 1 : -1)));
    const { blockWidth } = this.used;
    const usual = blockWidth > 1 && blockWidth <= 64 ? blockWidth : this.shown <= 256 ? 16 : 32;
    return clamp(this.chosen.columns ?? usual, 1, this.shown);
  }

  get rows() {
    return Math.ceil(this.shown / this.columns);
  }

  /** @param {number} index */
  byteOf(index) {
    const { shape, tile } = this.declared;
    if (!tile || !shape) return index * this.elementBytes;
    const [rows, columns] = shape.slice(-2);
    const [stage, row, along] = [Math.floor(index / columns / rows), Math.floor(index / columns) % rows, (index % columns) * this.elementBytes];
    const swizzled = (Math.floor(along / BOX_ROW_BYTES) * rows + row) * BOX_ROW_BYTES + (along % BOX_ROW_BYTES ^ (row % 8 << 4));
    return tile.offset + stage * tile.stageBytes + (tile.isSwizzled ? swizzled : row * columns * this.elementBytes + along);
  }

  /**
   * Null if the byte is in another tile. An index in any other array may be out of bounds.
   * @param {number} byte
   */
  indexOf(byte) {
    const { shape, tile } = this.declared;
    if (!tile || !shape) return Math.floor(byte / this.elementBytes);
    const [stages, rows, columns] = [1, ...shape].slice(-3);
    const [stage, within] = [Math.floor((byte - tile.offset) / tile.stageBytes), (byte - tile.offset) % tile.stageBytes];
    if (stage < 0 || stage >= stages || within >= rows * columns * this.elementBytes) return null;
    const line = Math.floor(within / BOX_ROW_BYTES);
    const [row, box] = [line % rows, Math.floor(line / rows)];
    const unswizzled = row * columns * this.elementBytes + box * BOX_ROW_BYTES + (within % BOX_ROW_BYTES ^ (row % 8 << 4));
    return stage * rows * columns + Math.floor((tile.isSwizzled ? unswizzled : within) / this.elementBytes);
  }

  /** @param {number} index */
  has(index) {
    return index >= 0 && index < this.length;
  }

  /**
   * The entries during which its bytes are its own: a finished tile may take over those of the stages.
   * @param {Block | null} block
   */
  lifeIn(block) {
    const isShared = arrays.some(({ region, declared }) => region === this.region && declared.tile?.takesOver);
    const change = (isShared ? block?.firstStores.get(this.region) : undefined) ?? Infinity;
    return this.declared.tile?.takesOver ? [change, Infinity] : [-Infinity, change];
  }

  /**
   * Whether it exists at the end of a step.
   * @param {Step} step
   */
  existsAfter({ block, to }) {
    const [birth, death] = this.lifeIn(block);
    if (!block) return !this.isShared && (run.regions[this.region].isBuffer || entriesOfRegion[this.region].some((at) => entries[at].kind === "access"));
    return birth < to && to <= death && (run.regions[this.region].isBuffer || Boolean(regionsOfLaunch.get(block.launch)?.has(this.region)));
  }

  /** @param {number} index @param {Step} step */
  valueAfter(index, step) {
    const [contents, first] = [contentsAfter(this.region, step), this.byteOf(index)];
    return valueOf(this.type, (n) => contents.at(first + n));
  }

  /**
   * Calls `visit` for each of its cells that a touch of an access reaches.
   * @param {Access} access @param {(index: number, thread: number, slot: number, byte: number) => void} visit
   */
  eachTouch(access, visit) {
    const { region, touches, bytes } = access.pattern;
    if (region !== this.region) return;
    const size = this.elementBytes;
    for (const [lane, offset, slot] of touches) {
      const first = access.origin + offset;
      for (let byte = Math.floor(first / size) * size; byte < first + bytes; byte += size) {
        const index = this.indexOf(byte);
        if (index !== null) visit(index, threadOf(access, lane), slot, byte - first);
      }
    }
  }

  /** @param {number} row */
  rowLabel(row) {
    const { shape } = this.declared;
    if (!shape) return this.rows > 1 ? `${row * this.columns}` : "";
    return shape.length === 3 && this.columns === shape[2] ? `${Math.floor(row / shape[1])}:${row % shape[1]}` : `${row}`;
  }

  /**
   * Such as `row 1, column 2`.
   * @param {number} index
   */
  coordinates(index) {
    const { shape, tile } = this.declared;
    if (!shape || !this.has(index)) return "";
    const at = shape.map((side, axis) => Math.floor(index / volume(shape.slice(axis + 1))) % side);
    if (shape.length > 2 && !tile) return `at (${at.join(", ")})`;
    return ["stage", "row", "column"].slice(-shape.length).map((axis, n) => `${axis} ${at[n]}`).join(", ");
  }

  get description() {
    const { shape, isGuess, note } = this.declared;
    const kind = `${shape?.join(" × ") ?? this.length} ${this.type}${isGuess && !this.chosen.type ? " (guessed)" : ""}`;
    return [kind, this.shown < this.length && `${this.shown} used`, note].filter(Boolean).join(", ");
  }
}

const arrays = run.arrays.map((declared, number) => new Layout(declared, number));

/** @param {Cell} cell */
const cellName = ({ array, index }) => `${array.name}[${index}]`;

/**
 * The cell that a byte is part of, at the end of a step.
 * @param {number | null} region @param {number} byte @param {Step} step @returns {Cell | undefined}
 */
function cellAt(region, byte, step) {
  for (const array of arrays) {
    const index = array.region === region && array.existsAfter(step) ? array.indexOf(byte) : null;
    if (index !== null) return { array, index };
  }
}

/** @param {Fault} fault @param {Step} step */
function cellOfFault(fault, step) {
  const site = faultSites.get(fault);
  const array = arrays.find(({ region }) => region === fault.target?.region);
  return site ? cellAt(site.region, site.byte, step) : array && fault.target ? { array, index: fault.target.index } : undefined;
}
