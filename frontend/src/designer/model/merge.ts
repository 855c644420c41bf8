// A three-way merge: two sets of changes to one document, made into one.

import { type Json, type Path, same } from "./json";

type Value = Json | undefined;

/** Where both changed the same value, `mine` is taken, and the place is added to `conflicts`. */
export function merge(base: Value, mine: Value, theirs: Value, conflicts: Path[], at: Path = []) {
  if (same(base, theirs) || same(mine, theirs)) return mine;
  if (same(base, mine)) return theirs;
  const inner = (key: string | number, ...sides: [Value, Value, Value]): Value =>
    merge(...sides, conflicts, [...at, key]);

  const start = base ?? new Map<string, Json>();
  if (start instanceof Map && mine instanceof Map && theirs instanceof Map) {
    const [first, second] = same([...start.keys()], [...mine.keys()])
      ? [theirs, mine]
      : [mine, theirs];
    const merged = new Map<string, Json>();
    for (const key of new Set([...first.keys(), ...second.keys()])) {
      const value = inner(key, start.get(key), mine.get(key), theirs.get(key));
      if (value !== undefined) merged.set(key, value);
    }
    return merged;
  }
  if (Array.isArray(base) && Array.isArray(mine) && Array.isArray(theirs)) {
    const [a, b] = [changeOf(base, mine), changeOf(base, theirs)];
    const [first, second] = a.start < b.start || a.end < b.end ? [a, b] : [b, a];
    if (first.end <= second.start) return applied(applied(base, second), first);
  }
  conflicts.push(at);
  return mine;
}

/** The one stretch of a list that was replaced. */
interface Change {
  start: number;
  end: number;
  items: Json[];
}

function changeOf(base: Json[], list: Json[]): Change {
  const common = Math.min(base.length, list.length);
  let [start, tail] = [0, 0];
  while (start < common && same(base[start], list[start])) start++;
  while (start + tail < common && same(base.at(-1 - tail), list.at(-1 - tail))) tail++;
  return { start, end: base.length - tail, items: list.slice(start, list.length - tail) };
}

const applied = (list: Json[], { start, end, items }: Change) =>
  list.toSpliced(start, end - start, ...items);
