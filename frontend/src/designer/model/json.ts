// JSON without loss. Plain objects would reorder numeric keys, and plain numbers would round
// big integers and turn 1.0 into 1, which changes a parameter's type.

export class Num {
  constructor(readonly text: string) {}
}

export type Json = null | boolean | string | Num | Json[] | Obj;
export type Obj = Map<string, Json>;
export type Path = readonly (string | number)[];

const NUMBER = /^-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?$/;
const TOKEN = /"(?:[^"\\]|\\.)*"|-?\d[\d.eE+-]*/g;
const EMPTY: Obj = new Map();
const NONE: Json[] = [];

/** Marks each string with "s" and wraps each number as "n…", so that JSON.parse keeps both. */
export function parse(text: string): Json {
  const marked = text.replace(TOKEN, (token) =>
    token.startsWith('"') ? `"s${token.slice(1)}` : `"n${token}"`,
  );
  return JSON.parse(marked, (_, value) => {
    if (typeof value === "string") {
      return value.startsWith("n") ? new Num(value.slice(1)) : value.slice(1);
    }
    if (value === null || typeof value !== "object" || Array.isArray(value)) return value;
    return new Map(Object.entries(value).map(([key, item]) => [key.slice(1), item]));
  });
}

export function stringify(value: Json): string {
  if (value instanceof Num) return value.text;
  if (Array.isArray(value)) return `[${value.map(stringify).join(",")}]`;
  if (value instanceof Map) {
    const entries = [...value].map(([key, item]) => `${JSON.stringify(key)}:${stringify(item)}`);
    return `{${entries.join(",")}}`;
  }
  return JSON.stringify(value);
}

export const same = (a: Json | undefined, b: Json | undefined) =>
  a === b || (a !== undefined && b !== undefined && stringify(a) === stringify(b));

export const num = (value: number) => new Num(String(value));
export const obj = (entries: Record<string, Json> = {}): Obj => new Map(Object.entries(entries));
export const fromPlain = (value: unknown) => parse(JSON.stringify(value ?? null));
export const numberOrText = (text: string) => (isNumber(text) ? new Num(text) : text);
const isNumber = (text: string) => NUMBER.test(text) && Number.isFinite(Number(text));

// A draft may hold anything anywhere, so reading never assumes a shape.
export const asObj = (value: Json | undefined): Obj => (value instanceof Map ? value : EMPTY);
export const asList = (value: Json | undefined): Json[] => (Array.isArray(value) ? value : NONE);
export const asText = (value: Json | undefined): string =>
  value === undefined || value === null ? "" : typeof value === "string" ? value : stringify(value);

/** One text, or a list of them. */
export const asTexts = (value: Json | undefined): string[] =>
  Array.isArray(value) ? value.map(asText) : asText(value) ? [asText(value)] : [];

export function getIn(value: Json | undefined, path: Path): Json | undefined {
  return path.reduce<Json | undefined>(
    (inner, key) => (typeof key === "number" ? asList(inner)[key] : asObj(inner).get(key)),
    value,
  );
}

/** A copy with `value` at `path`, sharing all the rest. `undefined` removes what is there. */
export function setIn(root: Obj, path: Path, value: Json | undefined): Obj {
  if (value === undefined && getIn(root, path) === undefined) return root;
  return asObj(replace(root, path, value));
}

function replace(holder: Json | undefined, path: Path, value: Json | undefined): Json | undefined {
  const [key, ...rest] = path;
  if (key === undefined) return value;
  const item = replace(getIn(holder, [key]), rest, value);
  if (typeof key === "number") {
    return asList(holder).toSpliced(key, 1, ...(item === undefined ? [] : [item]));
  }
  const copy = new Map(asObj(holder));
  if (item === undefined) copy.delete(key);
  else copy.set(key, item);
  return copy;
}

export function renameKey(root: Obj, path: Path, from: string, to: string): Obj {
  const holder = asObj(getIn(root, path));
  if (!holder.has(from)) return root;
  return setIn(root, path, new Map([...holder].map(([key, v]) => [key === from ? to : key, v])));
}

/** What someone typed as a value: JSON if it is that, or else text. */
export function readValue(text: string): Json {
  try {
    JSON.parse(text);
    return parse(text);
  } catch {
    return text;
  }
}

export const writeValue = (value: Json) =>
  typeof value === "string" && readValue(value) === value ? value : stringify(value);
