// The ordinary steps that a menu's item or a ready question adds, and where they go.

import type { Column } from "../../schema";
import { readStep } from "./catalog";
import { insertStep, renameJob } from "./edits";
import { asList, asText, type Json, num, type Obj, obj, setIn } from "./json";
import {
  asSql,
  COUNT,
  type Condition,
  freeColumn,
  literalFor,
  type Measure,
  nameOfMeasure,
  type Operand,
  type Test,
  writeCondition,
  writeMeasure,
  writeOperand,
} from "./phrases";
import { findJob, freeName, type Job, jobsOf, linksOf, outputsOf, takenNames } from "./workflow";

export interface Recipe {
  steps: Json[];
  /** Set if the steps sum the rows up: the name for a job and an output that do so. */
  answer?: string;
}

const mapping = (key: string, value: Json): Obj => new Map([[key, value]]);
const filter = (condition: Condition) => ({ steps: [obj({ filter: writeCondition(condition) })] });

const test = ({ name, type }: Column, operator: string, ...texts: string[]): Test => ({
  column: name,
  period: "",
  operator,
  values: texts.map((text) => literalFor(text, type)),
});

export function keep(column: Column, values: (string | null)[]): Recipe {
  const texts = values.filter((value) => value !== null);
  const tests = [test(column, texts.length > 1 ? "is one of" : "is", ...texts)];
  return filter({
    any: true,
    tests: values.includes(null) ? [...tests, test(column, "is empty")] : tests,
  });
}

/** Rows without a value stay, unless null is among the values. */
export const exclude = (column: Column, values: (string | null)[]) =>
  filter({
    any: false,
    tests: values.map((v) =>
      v === null ? test(column, "is not empty") : test(column, "is not", v),
    ),
  });

/** Either end may be empty. A last day counts whole, though the column has times. */
export function range(column: Column, from: string, to: string): Recipe {
  const period = /^timestamp/i.test(column.type) ? "day" : "";
  const ends = [test(column, "is at least", from), test(column, "is at most", to)];
  const tests = ends.filter(({ values }) => values[0]?.text).map((end) => ({ ...end, period }));
  return filter({ any: false, tests });
}

export const containing = (column: Column, text: string) =>
  filter({ any: false, tests: [test(column, "contains", text)] });

function aggregate(key: Operand | null, measure: Measure) {
  const name = key ? key.period || key.column : "";
  const value = freeColumn(nameOfMeasure(measure), [name]);
  const by = key && (key.period ? mapping(name, writeOperand(key)) : [name]);
  const values = mapping(value, writeMeasure(measure));
  return { name, value, step: obj({ aggregate: obj(by ? { by, values } : { values }) }) };
}

/** Periods come in their order, and other groups with the largest first. */
export function summary(key: Operand | null, measure = COUNT): Recipe {
  const { name, value, step } = aggregate(key, measure);
  if (!key) return { steps: [step], answer: value };
  const order = key.period ? [asSql(name)] : [`${asSql(value)} desc`, asSql(name)];
  return { steps: [step, obj({ sort: order })], answer: `${value}_by_${name}` };
}

const top = (order: string[]) => obj({ top: obj({ n: num(10), order }) });

export function commonest(column: string): Recipe {
  const { value, step } = aggregate({ column, period: "" }, COUNT);
  return { steps: [step, top([`${asSql(value)} desc`, asSql(column)])], answer: `top_${column}` };
}

export const largest = (column: string) => ({ steps: [top([`${asSql(column)} desc`])] });
export const sort = (column: string, direction = "") => ({
  steps: [obj({ sort: [`${asSql(column)} ${direction}`.trim()] })],
});
export const derive = (...columns: [string, string][]) => ({
  steps: [obj({ derive: new Map(columns) })],
});
export const drop = (column: string) => ({ steps: [obj({ drop: [column] })] });
export const rename = (old: string, name: string) => ({
  steps: [obj({ rename: mapping(old, name) })],
});
export const presetStep = (preset: string) => obj({ regex: obj({ preset }) });

const isOutput = (written: Json) => readStep(written).declared?.phase === "output";

export function withOutput(doc: Obj, job: Job): Obj {
  const output = obj({ output: freeName(job.name, jobsOf(doc).flatMap(outputsOf)) });
  return insertStep(doc, job, job.steps.length, output);
}

/** The jobs whose rows go nowhere, and that do nothing else. */
export function deadEnds(doc: Obj): Job[] {
  const isRead = ({ id }: Job) =>
    linksOf(doc).some(
      ({ kind, source }) => kind !== "after" && source?.kind === "job" && source.id === id,
    );
  const acts = (job: Job) =>
    job.value.get("keep") === true ||
    job.steps.some(
      ({ kind, declared }) => declared?.code || ["output", "counter", "check"].includes(kind),
    );
  return jobsOf(doc).filter(
    (job) =>
      job.loop === null &&
      !isRead(job) &&
      !jobsOf(doc).some((own) => (own === job || own.loop === job.id) && acts(own)),
  );
}

/**
 * Puts a recipe before step `index`, and gives the job and the index of its first step.
 *
 * An answer would take away the rows that later steps or other jobs need. It then gets a job of
 * its own, which starts with the same steps, so that the two share a scan.
 */
export function place(
  doc: Obj,
  job: Job,
  index: number,
  { steps, answer }: Recipe,
): [Obj, string, number] {
  const written = asList(job.value.get("steps"));
  const isRead = linksOf(doc).some(({ source }) => source?.kind === "job" && source.id === job.id);
  const isNeeded = isRead || !written.slice(index).every(isOutput);
  const inserted = setIn(doc, [...job.path, "steps"], written.toSpliced(index, 0, ...steps));
  if (!answer || job.loop !== null) return [inserted, job.id, index];

  let [next, id, at] = [inserted, job.id, index];
  const name = freeName(answer, takenNames(doc));
  if (isNeeded && job.isLoop) return [next, id, at];
  if (isNeeded) {
    const isTap = (step: Json) =>
      isOutput(step) || ["check", "counter"].includes(readStep(step).kind);
    const shared = written.slice(0, index).filter((step) => !isTap(step));
    const kept = [...job.value].filter(([key]) => ["from", "bad_records"].includes(key));
    next = setIn(doc, ["jobs", name], new Map(kept).set("steps", [...shared, ...steps]));
    [id, at] = [name, shared.length];
  } else if (/^job_\d+$/.test(job.name)) [next, id] = [renameJob(next, job, name), name];
  const placed = findJob(next, id);
  const hasOutput = asList(placed?.value.get("steps")).slice(at).some(isOutput);
  return [placed && !hasOutput ? withOutput(next, placed) : next, id, at];
}

/** Pairs of our column and theirs that could be a join's key, the likeliest first. */
export function likelyKeys(
  ours: Column[],
  theirs: Column[],
  source: Json | undefined,
): [string, string][] {
  const plain = (name: string) => name.toLowerCase().replace(/[^\p{L}\p{N}]/gu, "");
  const table = plain(asText(source));
  const isOfTable = (stem: string) => stem.length > 2 && table.startsWith(stem.replace(/y$/, ""));
  function score(our: string, their: string): number {
    const isKey = /(id|key|code|number|no|sku)$/.test(our);
    if (our === their) return our === "id" ? 2 : isKey || isOfTable(our) ? 4 : 1;
    if (their === "id" && isOfTable(our.replace(/id$/, ""))) return 5;
    return `${our}id` === their || (our === "id" && their.endsWith("id")) ? 3 : 0;
  }
  return ours
    .flatMap((our) =>
      theirs.map((their) => ({ our, their, score: score(plain(our.name), plain(their.name)) })),
    )
    .filter((pair) => pair.score > 0)
    .sort((a, b) => b.score - a.score)
    .slice(0, 3)
    .map(({ our, their }) => [our.name, their.name]);
}
