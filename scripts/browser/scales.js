// cracklib/inference/scales.py, for the browser. A test holds the two to the same masks.
// A map is {width, height, values}, with one number for each pixel, row by row.

const NO_CRACK = -10;

const clamp = (x, low, high) => Math.min(Math.max(x, low), high);

/** Python's `round`, which takes a half to the even side. */
const roundToEven = (x) => (x % 1 === 0.5 ? 2 * Math.round(x / 2) : Math.round(x));

const LINEAR = { radius: 1, weight: (x) => Math.max(1 - x, 0) };
const CUBIC = {
  radius: 2,
  weight: (x) => (x < 1 ? (1.5 * x - 2.5) * x * x + 1 : x < 2 ? ((2.5 - 0.5 * x) * x - 4) * x + 2 : 0),
};

/** Resizes each row, and returns the result transposed. */
function resizeRows({ width, height, values }, newWidth, filter) {
  const result = new values.constructor(newWidth * height);
  const step = width / newWidth;
  const spread = Math.max(step, 1);
  for (let x = 0; x < newWidth; x++) {
    const centre = (x + 0.5) * step;
    const first = Math.max(Math.round(centre - filter.radius * spread), 0);
    const stop = Math.min(Math.round(centre + filter.radius * spread), width);
    const weights = Float64Array.from({ length: stop - first }, (_, i) =>
      filter.weight(Math.abs(first + i + 0.5 - centre) / spread),
    );
    const total = weights.reduce((sum, weight) => sum + weight);
    const roundsUp = values instanceof Uint8ClampedArray ? 1e-6 : 0; // as Pillow does at a half
    for (let y = 0; y < height; y++) {
      let sum = 0;
      for (let i = 0; i < weights.length; i++) sum += weights[i] * values[y * width + first + i];
      result[x * height + y] = sum / total + roundsUp;
    }
  }
  return { width: height, height: newWidth, values: result };
}

/** As Pillow resizes. A canvas would give other numbers in each browser. */
function resize(map, { width, height }, filter) {
  if (map.width === width && map.height === height) return map;
  return resizeRows(resizeRows(map, width, filter), height, filter);
}

/** The mean squared Laplacian of a grey map, after shrinking it `factor` times. */
function roughness(grey, factor) {
  const width = Math.ceil(grey.width / factor) - 1;
  const height = Math.ceil(grey.height / factor) - 1;
  const small = new Float32Array(width * height);
  for (let y = 0; y < height * factor; y++) {
    for (let x = 0; x < width * factor; x++) {
      const block = Math.floor(y / factor) * width + Math.floor(x / factor);
      small[block] += grey.values[y * grey.width + x];
    }
  }
  small.forEach((sum, i) => (small[i] = Math.round(sum / factor ** 2)));
  let total = 0;
  for (let y = 1; y < height - 1; y++) {
    for (let i = y * width + 1; i < (y + 1) * width - 1; i++) {
      total += (small[i - width] + small[i + width] + small[i - 1] + small[i + 1] - 4 * small[i]) ** 2;
    }
  }
  return total / ((width - 2) * (height - 2));
}

/** How many times the photo can be shrunk with nothing lost. */
function emptyMagnification([red, green, blue], { FACTORS, SHORTEST_SIDE, SMOOTH_EXPONENT }) {
  const factors = FACTORS.filter((k) => Math.min(red.width, red.height) >= k * SHORTEST_SIDE);
  const values = red.values.map((r, i) => 0.299 * r + 0.587 * green.values[i] + 0.114 * blue.values[i]);
  const rough = factors.map((k) => roughness({ ...red, values }, k));
  let found = 1;
  for (let i = 1; i < factors.length; i++) {
    const smooth = rough[i] > rough[i - 1] * (factors[i] / factors[i - 1]) ** SMOOTH_EXPONENT;
    if (smooth && rough.slice(0, i).every((finer) => finer < rough[i])) found = factors[i];
  }
  return found;
}

/** The sizes at which the network sees the photo, from the finest down. */
function pyramid(colours, constants) {
  const { width, height } = colours[0];
  const scales = [1 / emptyMagnification(colours, constants)];
  while ((Math.min(width, height) * scales.at(-1)) / constants.STEP >= constants.SMALLEST_COPY) {
    scales.push(scales.at(-1) / constants.STEP);
  }
  return scales.map((k) => ({ width: roundToEven(width * k), height: roundToEven(height * k) }));
}

/** The least or greatest value near each pixel in its row, transposed. */
function pickInRows({ width, height, values }, pick, reach) {
  const result = new Float32Array(values.length);
  for (let y = 0; y < height; y++) {
    for (let x = 0; x < width; x++) {
      let best = values[y * width + x];
      for (let near = x - reach; near <= x + reach; near++) {
        best = pick(best, values[y * width + clamp(near, 0, width - 1)]);
      }
      result[x * height + y] = best;
    }
  }
  return { width: height, height: width, values: result };
}

/** A grey opening: what is thinner than WIDE pixels goes. */
function wideParts(logits, { WIDE }) {
  const picks = [Math.min, Math.min, Math.max, Math.max];
  return picks.reduce((map, pick) => pickInRows(map, pick, Math.floor(WIDE / 2)), logits);
}

/** Three maps of a photo's colours → its logits. `network` gives those of one copy. */
async function fusedLogits(colours, network, constants) {
  const isBlank = colours.every(({ values }) => values.every((value) => value === values[0]));
  if (isBlank) return { ...colours[0], values: Float32Array.from(colours[0].values, () => NO_CRACK) };
  const copies = pyramid(colours, constants).map((size) => colours.map((map) => resize(map, size, CUBIC)));
  const finest = await network(copies[0]);
  for (const copy of copies.slice(1)) {
    const wide = resize(wideParts(await network(copy), constants), finest, LINEAR);
    finest.values.forEach((logit, i) => (finest.values[i] = Math.max(logit, wide.values[i] - constants.HANDICAP)));
  }
  return resize(finest, colours[0], LINEAR);
}
