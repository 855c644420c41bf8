// The workflow reduced to what decides the drawing, so that most edits leave the layout alone.

import { type Step, sourcePaths } from "../model/catalog";
import { type Point, positionsOf } from "../model/edits";
import type { Obj } from "../model/json";
import {
  equalNames,
  findJob,
  inputNames,
  type Job,
  jobsOf,
  type Link,
  linksOf,
  outputName,
  type Source,
} from "../model/workflow";

export interface Shape {
  id: string;
  source: Source;
  /** The id of the loop's shape that holds this one. */
  parent: string | null;
  isLoop: boolean;
  rows: number;
  /** The rows that write an output. The row after the last stands for `keep`. */
  outputs: number[];
  joins: number[];
  /** Jobs that may share a scan are laid out side by side. */
  cluster: string | null;
}

export interface Wire {
  id: string;
  start: string;
  /** The row of `start` whose output is read, if not its last rows. */
  output: number | null;
  end: string;
  link: Link;
}

export interface Shapes {
  shapes: Shape[];
  wires: Wire[];
  positions: [string, Point][];
}

export const shapeId = ({ kind, id }: Source) => `${kind}:${id}`;
export const jobShapeId = (id: string) => shapeId({ kind: "job", id });
export const outputId = (shape: string, row: number) => `output:${row}:${shape}`;
export const wireId = (link: Link) => `${link.kind}:${link.step}:${link.job}:${link.reference}`;

function plain(source: Source, parent: string | null): Shape {
  const id = shapeId(source);
  return { id, source, parent, isLoop: false, rows: 0, outputs: [], joins: [], cluster: null };
}

/** A source within a group has a port only once the group is in use. */
const takesSource = ({ declared, settings }: Step) =>
  sourcePaths(declared).some(([key = "", inner]) => !inner || settings.has(key));

function jobShape(doc: Obj, job: Job): Shape {
  const rows = [...job.steps.entries()];
  const outputs = rows.filter(([, step]) => outputName(step) !== undefined).map(([row]) => row);
  const from = linksOf(doc).filter((link) => link.job === job.id && link.kind === "from");
  const only = from.length === 1 ? from[0]?.reference : undefined;
  const waits = job.value.has("after") || job.value.get("merge") === false;
  return {
    ...plain({ kind: "job", id: job.id }, job.loop === null ? null : jobShapeId(job.loop)),
    isLoop: job.isLoop,
    rows: rows.length,
    outputs: job.value.get("keep") === true ? [...outputs, rows.length] : outputs,
    joins: rows.filter(([, step]) => takesSource(step)).map(([row]) => row),
    cluster: job.loop === null && !job.isLoop && !waits ? (only ?? null) : null,
  };
}

function wire(doc: Obj, link: Link): Wire[] {
  const { source } = link;
  if (!source) return [];
  const steps = (source.kind === "job" && findJob(doc, source.id)?.steps) || [];
  const row = steps.findIndex((step) => equalNames(outputName(step) ?? ".", source.output ?? ".."));
  const output = row < 0 ? null : row;
  return [{ id: wireId(link), start: shapeId(source), output, end: jobShapeId(link.job), link }];
}

export function shapesOf(doc: Obj): Shapes {
  const inputs = inputNames(doc).map((id) => plain({ kind: "input", id }, null));
  const jobs = jobsOf(doc).flatMap((job) => [
    jobShape(doc, job),
    ...(job.isLoop ? [plain({ kind: "previous", id: job.id }, jobShapeId(job.id))] : []),
  ]);
  const wires = new Map(linksOf(doc).flatMap((l) => wire(doc, l).map((w) => [w.id, w] as const)));
  return { shapes: [...inputs, ...jobs], wires: [...wires.values()], positions: positionsOf(doc) };
}
