// Writes the expressions that pickers and menus make. The engine declares their templates, and
// reads them back with its parser (engine/design/phrases.py).

import type { Column } from "../../schema";
import { catalog } from "./catalog";

/** A column, or the `period` that its time falls in. */
export interface Operand {
  column: string;
  period: string;
}

export interface Value {
  text: string;
  quoted: boolean;
}

export interface Test extends Operand {
  operator: string;
  values: Value[];
}

export interface Condition {
  any: boolean;
  tests: Test[];
}

export interface Measure {
  function: string;
  column: string;
}

/** What a picker can show of an expression. With none of these it stays text. */
export interface Reading {
  operand?: Operand;
  measure?: Measure;
  condition?: Condition;
}

export type Kind = "number" | "time" | "text" | "boolean" | "other";

export const COUNT: Measure = { function: "count of rows", column: "" };

export function kindOf(type: string): Kind {
  if (/^(u?(tiny|small|big|huge)int|u?integer|double|float|decimal\([\d, ]*\))$/i.test(type)) {
    return "number";
  }
  if (/^(date|timestamp[\w ]*)$/i.test(type)) return "time";
  if (/^boolean$/i.test(type)) return "boolean";
  return /^varchar$/i.test(type) ? "text" : "other";
}

/** Whether a value's text reads back as the value. */
export const isComparable = (type: string) =>
  !/[[(]|^(blob|json|variant)$/i.test(type) || /^(decimal|enum)\(.*\)$/i.test(type);

export function asSql(column: string): string {
  const isPlain = /^[A-Za-z_]\w*$/.test(column) && !catalog.reserved.includes(column.toLowerCase());
  return isPlain ? column : `"${column.replaceAll('"', '""')}"`;
}

export const quote = (text: string) =>
  `'${text.replaceAll("'", "''").replaceAll("\0", "' || chr(0) || '")}'`;

/** Text from a row or a field, as a literal. Only a number or flag that is surely one is bare. */
export function literalFor(text: string, type: string): Value {
  const kind = kindOf(type);
  // A bare fraction is a decimal, which need not round to the same float.
  const exact = /^(double|float)$/i.test(type)
    ? /^-?\d{1,7}(\.(0|5|25|75))?$/
    : /^-?\d{1,30}(\.\d{1,8})?$/;
  const bare = kind === "number" ? exact : kind === "boolean" ? /^(true|false)$/ : undefined;
  return { text, quoted: !bare?.test(text) };
}

const fill = (template: string | undefined, holes: Record<string, string>) =>
  (template ?? "$x").replace(/\$(\w+)/g, (_, hole) => holes[hole] ?? "''");

export const writeOperand = ({ column, period }: Operand) =>
  fill(catalog.phrases.periods[period], { x: asSql(column) });

export const writeMeasure = (measure: Measure) =>
  fill(catalog.phrases.measures[measure.function], { x: asSql(measure.column) });

export const needsColumn = (name: string) => catalog.phrases.measures[name]?.includes("$x");

/** How many values an operator takes. */
export function arity(operator: string): number {
  const template = catalog.phrases.tests[operator] ?? "";
  return template.includes("$list") ? Number.POSITIVE_INFINITY : template.split("$").length - 2;
}

function writeTest(test: Test): string {
  const values = test.values.map(({ text, quoted }) => (quoted ? quote(text) : text));
  const [a = "''", b = "''"] = values;
  const holes = { x: writeOperand(test), a, b, list: values.join(", ") };
  return fill(catalog.phrases.tests[test.operator], holes);
}

const isComplete = ({ column, operator, values }: Test) =>
  column !== "" && values.length >= (arity(operator) > 2 ? 1 : arity(operator));

/** Tests that still lack a column or a value are left out. */
export const writeCondition = ({ any, tests }: Condition) =>
  tests
    .filter(isComplete)
    .map(writeTest)
    .join(any ? " or " : " and ");

export const labelOfOperand = ({ column, period }: Operand) =>
  period ? `${period} of ${column}` : column;

export function periodsOf({ type }: Column): string[] {
  const periods = kindOf(type) === "time" ? Object.keys(catalog.phrases.periods) : [];
  return periods.filter((period) => period !== "hour" || !/^date$/i.test(type));
}

export const operandsOf = (columns: Column[]): Operand[] =>
  columns.flatMap((each) =>
    ["", ...periodsOf(each)].map((period) => ({ column: each.name, period })),
  );

export const nameOfMeasure = (measure: Measure) =>
  needsColumn(measure.function)
    ? `${measure.function.replace(" of values", "").replace("count of ", "")}_${measure.column}`
    : "count";

/** A name that none of these columns has. Unlike a job's, it may hold any character. */
export function freeColumn(wanted: string, taken: string[]): string {
  const lower = taken.map((name) => name.toLowerCase());
  let name = wanted;
  for (let n = 2; lower.includes(name.toLowerCase()); n++) name = `${wanted}_${n}`;
  return name;
}
