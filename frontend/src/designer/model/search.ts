// Finds steps by their names, by what they do, and by what spreadsheets and SQL call them.

import { catalog, choicesOf, type StepKind } from "./catalog";
import { type Obj, obj } from "./json";

const WORDS: Record<string, string> = {
  aggregate:
    "group by, count, sum, total, subtotal, average, mean, median, minimum, maximum, summarize, summarise, per day, day, month, week, hour, year, countif, sumif",
  check: "validate, test, assert, quality",
  derive:
    "add column, formula, calculate, compute, date, time, convert, cast, change type, if, replace, concatenate, round, upper, lower, trim",
  distinct: "unique, remove duplicates, duplicates, dedupe",
  drop: "remove column, delete column, hide",
  explode: "unnest, flatten, expand",
  filter: "where, having, keep rows, remove rows, exclude, only, contains, between, range, search",
  join: "vlookup, xlookup, lookup, look up, merge, match, combine",
  output: "save, export, write, download, result, excel, file",
  pivot: "pivot table, crosstab, matrix",
  regex: "log, access log, extract, pattern",
  sample: "random",
  select: "choose columns, keep columns, reorder",
  sort: "order by, ascending, descending, alphabetical",
  split: "text to columns, delimiter, separate",
  sql: "query",
  top: "limit, head, first, largest, biggest, highest, most, best, bottom, smallest",
  unpivot: "melt, transpose",
  window: "running total, cumulative, rank, moving average, previous, lag, row number",
};

export interface Match {
  declared: StepKind;
  /** A choice that the search named, such as a log format. */
  settings: Obj;
}

/** Of the choices that fit, the one that the step's example uses comes first. */
function choiceNamed({ schema, example }: StepKind, text: string): Obj {
  const fitting = Object.entries(schema.properties ?? {}).flatMap(([key, setting]) =>
    choicesOf(setting)
      .filter((choice) => text.length > 2 && choice.startsWith(text))
      .map((choice): [string, string] => [key, choice]),
  );
  const usual = fitting.find(([, choice]) => JSON.stringify(example).includes(`"${choice}"`));
  return new Map(usual ? [usual] : fitting.slice(0, 1));
}

/** The best first. */
export function findSteps(search: string): Match[] {
  const text = search.trim().toLowerCase();
  return catalog.steps
    .map((declared) => {
      const { kind, help } = declared;
      const words = WORDS[kind]?.split(", ") ?? [];
      const choice = choiceNamed(declared, text);
      const rank = [
        kind === text,
        words.includes(text),
        kind.startsWith(text),
        words.some((word) => word.startsWith(text)),
        choice.size > 0,
        kind.includes(text),
        words.some((word) => ` ${text} `.includes(` ${word} `) || word.includes(` ${text}`)),
        help.toLowerCase().includes(text),
      ].indexOf(true);
      return { declared, rank, settings: rank === 4 ? choice : obj() };
    })
    .filter(({ rank }) => rank >= 0)
    .sort((a, b) => a.rank - b.rank);
}
