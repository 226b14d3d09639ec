// Making elements and words.

/** @param {string} id */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
/** @param {string} id */
const field = (id) => /** @type {HTMLInputElement} */ (byId(id));

/**
 * Strings among `children` become text nodes, never markup.
 * @param {string} tag @param {string} className @param {...(string | Node)} children
 */
function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

/** @param {string} words @param {() => void} action */
function button(words, action) {
  const made = element("button", "", words);
  made.addEventListener("click", action);
  return made;
}

/**
 * The first items of a list, and a button for more.
 * @template T @param {T[]} items @param {(item: T) => HTMLElement} draw @returns {HTMLElement[]}
 */
function paged(items, draw, from = 0) {
  const to = from + 100;
  const more = button(`Show more: ${thousands(items.length - to)} left`, () => more.replaceWith(...paged(items, draw, to)));
  return [...items.slice(from, to).map(draw), ...(to < items.length ? [more] : [])];
}

const prefersDark = matchMedia("(prefers-color-scheme: dark)");
const isDark = () => (state.theme ? state.theme === "dark" : prefersDark.matches);
const rem = () => parseFloat(getComputedStyle(document.documentElement).fontSize);

/**
 * Of a thread, a sector or a bank. The golden angle keeps neighbouring numbers far apart in hue.
 * @param {number} number @param {boolean} isStrong
 */
function colour(number, isStrong) {
  const [strong, pale] = isDark() ? ["0.5 0.13", "0.37 0.07"] : ["0.8 0.13", "0.92 0.06"];
  return `oklch(${isStrong ? strong : pale} ${(282 + number * 137.508) % 360})`;
}

/**
 * Gives it a stripe for each of the first few numbers.
 * @param {HTMLElement} made @param {Iterable<number>} numbers @param {boolean} isStrong
 */
function painted(made, numbers, isStrong) {
  const shown = [...numbers].slice(0, 6);
  const stripes = shown.map((number, at) => `${colour(number, isStrong)} ${(100 * at) / shown.length}% ${(100 * (at + 1)) / shown.length}%`);
  if (shown.length > 0) made.style.setProperty("--paint", `linear-gradient(90deg, ${stripes})`);
  return made;
}

/** @param {number} value @param {number} least @param {number} most */
const clamp = (value, least, most) => Math.max(least, Math.min(value, most));
/** @param {number[]} sides */
const volume = (sides) => sides.reduce((all, side) => all * side, 1);
/** @param {number} count */
const thousands = (count) => count.toLocaleString("en");
/** @param {number} count @param {string} noun */
const plural = (count, noun) => `${thousands(count)} ${noun}${count === 1 ? "" : noun.endsWith("s") ? "es" : "s"}`;
/** @param {Iterable<string>} words */
const listed = (words) => new Intl.ListFormat("en-GB").format(words);

/**
 * The position of the n-th item in a box, x fastest.
 * @param {number} n @param {number[]} sides
 */
const positionIn = (n, [x, y]) => [n % x, Math.floor(n / x) % y, Math.floor(n / x / y)];

/** @param {number[]} position */
const withoutLastZeros = (position) => position.slice(0, Math.max(1, position.findLastIndex((at) => at > 0) + 1));

/**
 * As the reports have it: `3`, `(3, 1)` or `(3, 1, 2)`.
 * @param {number[]} position
 */
function positionName(position) {
  const used = withoutLastZeros(position);
  return used.length === 1 ? `${used[0]}` : `(${used.join(", ")})`;
}

/** @param {number} thread @param {Block} block */
const threadName = (thread, block) => positionName(positionIn(thread, block.size));
