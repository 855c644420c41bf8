/** Groups digits without going through a float, which would round a big integer. */
export const digits = (value: string | number) =>
  String(value).replace(/^-?\d+/, (whole) =>
    BigInt(whole).toLocaleString("en").replace(/^0$/, whole),
  );

/** For charts, which a float's last digits would crowd. The whole part is never cut. */
export function rounded(text: string) {
  if (!/^-?\d{1,9}\.\d{5}/.test(text)) return digits(text);
  const value = Number(text);
  const short = Math.abs(value) < 1 || /e/.test(text) ? value.toPrecision(4) : value.toFixed(4);
  return digits(short);
}

export const plural = (count: number, noun: string) =>
  `${digits(count)} ${noun}${count === 1 ? "" : "s"}`;

export const compact = new Intl.NumberFormat("en", {
  notation: "compact",
  maximumSignificantDigits: 4,
}).format;

export function duration(seconds: number) {
  if (seconds < 1) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 60) return `${seconds.toFixed(1)} s`;
  const minutes = Math.floor(seconds / 60);
  if (minutes < 60) return `${minutes} min ${Math.floor(seconds % 60)} s`;
  return `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

export const words = (name: string) => name.replaceAll("_", " ");

export const sentence = (name: string) => words(name).replace(/^./, (first) => first.toUpperCase());

export const isNumeric = (type: string) =>
  /^(U?(TINYINT|SMALLINT|INTEGER|BIGINT|HUGEINT)|FLOAT|DOUBLE|DECIMAL\(.*\))$/.test(type);

/** About `count` round numbers that cover `low` to `high`. */
export function ticks(low: number, high: number, count: number) {
  const rough = (high - low || Math.abs(high) || 1) / count;
  const unit = 10 ** Math.floor(Math.log10(rough));
  const step = unit * ([1, 2, 5].find((each) => each * unit >= rough) ?? 10);
  const first = Math.floor(low / step);
  const length = Math.max(2, Math.ceil(high / step) - first + 1);
  return Array.from({ length }, (_, index) => Number(((first + index) * step).toPrecision(12)));
}
