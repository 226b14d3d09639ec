// From bytes to digits.

const scratch = new DataView(new ArrayBuffer(8));

/** @param {number} bits */
function fromHalf(bits) {
  const [exponent, fraction] = [(bits >> 10) & 31, (bits & 1023) / 1024];
  const size = exponent === 0 ? fraction * 2 ** -14 : exponent < 31 ? (1 + fraction) * 2 ** (exponent - 15) : fraction ? NaN : Infinity;
  return bits >> 15 ? -size : size;
}

/**
 * Each type's size, and how to read one from `scratch`, which has the highest byte first.
 * @type {Record<string, [number, () => number | bigint]>}
 */
const TYPES = {
  f32: [4, () => scratch.getFloat32(0)],
  f64: [8, () => scratch.getFloat64(0)],
  f16: [2, () => fromHalf(scratch.getUint16(0))],
  bf16: [2, () => (scratch.setUint16(2, 0), scratch.getFloat32(0))],
  i8: [1, () => scratch.getInt8(0)],
  u8: [1, () => scratch.getUint8(0)],
  i16: [2, () => scratch.getInt16(0)],
  u16: [2, () => scratch.getUint16(0)],
  i32: [4, () => scratch.getInt32(0)],
  u32: [4, () => scratch.getUint32(0)],
  i64: [8, () => scratch.getBigInt64(0)],
  u64: [8, () => scratch.getBigUint64(0)],
};

/**
 * Null if a byte is no number.
 * @param {string} type @param {(n: number) => number} byteAt
 */
function numberOf(type, byteAt) {
  const [size, read] = TYPES[type];
  for (let n = 0; n < size; n++) {
    const byte = byteAt(n);
    if (byte < 0) return null;
    scratch.setUint8(size - 1 - n, byte);
  }
  return read();
}

/**
 * All the digits of a whole number, and of any other the fewest that tell it from its neighbours.
 * If a byte is no number, what that byte is.
 * @param {string} type @param {(n: number) => number} byteAt @returns {string | number}
 */
function valueOf(type, byteAt) {
  const value = numberOf(type, byteAt);
  if (value === null) return Math.min(...Array.from({ length: TYPES[type][0] }, (_, n) => byteAt(n)));
  if (typeof value === "bigint") return `${value}`;
  if (Object.is(value, -0)) return "-0";
  if (!Number.isFinite(value)) return `${value}`.replace("Infinity", "inf");
  if (Number.isInteger(value) && Math.abs(value) < 1e21) return `${BigInt(value)}`;
  for (let digits = 1; digits <= 9 && type !== "f64"; digits++) {
    const near = Number(value.toPrecision(digits));
    if (Math.fround(near) === value) return `${near}`;
  }
  return `${value}`;
}

/**
 * What does not fit in `width` characters is rounded, and marked so.
 * @param {string} exact @param {number} width
 */
function shortened(exact, width) {
  if (exact.length <= width) return exact;
  for (let digits = width; digits > 0; digits--) {
    const near = Number(Number(exact).toPrecision(digits));
    const fitting = [`≈${near}`, `≈${near.toExponential().replace("+", "")}`].find((text) => text.length <= width);
    if (fitting) return fitting;
  }
  return "…";
}

/** @param {string | number} value */
function inWords(value) {
  return typeof value === "string" ? value : { [UNSET]: "uninitialised", [UNKNOWN]: "not recorded", [MBARRIER]: "an mbarrier" }[value];
}
