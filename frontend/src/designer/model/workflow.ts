// Reads a document as jobs, and the links between them.

import { readStep, type Step, settingsWith, sourcePaths } from "./catalog";
import { asList, asObj, asText, asTexts, getIn, type Obj, type Path } from "./json";

export interface Job {
  /** Its name, or "loop/name" inside a loop. */
  id: string;
  name: string;
  loop: string | null;
  isLoop: boolean;
  path: Path;
  value: Obj;
  steps: Step[];
}

export interface Source {
  kind: "input" | "job" | "previous";
  /** An input's name, a job's id, or the loop of `previous`. */
  id: string;
  output?: string;
}

export type LinkKind = "from" | "join" | "after";

export interface Link {
  kind: LinkKind;
  job: string;
  step: number | null;
  setting: string[];
  reference: string;
  source: Source | undefined;
}

export const equalNames = (a: string, b: string) => a.toLowerCase() === b.toLowerCase();
export const inputNames = (doc: Obj) => [...asObj(doc.get("inputs")).keys()];

function cached<K extends object, V>(compute: (key: K) => V): (key: K) => V {
  const known = new WeakMap<K, V>();
  return (key) => {
    if (!known.has(key)) known.set(key, compute(key));
    return known.get(key) as V;
  };
}

export const stepsOf = cached((job: Obj) => asList(job.get("steps")).map(readStep));

function jobsAt(doc: Obj, holder: Path, loop: string | null): Job[] {
  return [...asObj(getIn(doc, holder))].flatMap(([name, written]) => {
    const value = asObj(written);
    const path = [...holder, name];
    const isLoop = loop === null && value.get("loop") instanceof Map;
    const id = loop === null ? name : `${loop}/${name}`;
    const job = { id, name, loop, isLoop, path, value, steps: stepsOf(value) };
    return isLoop ? [job, ...jobsAt(doc, [...path, "loop", "jobs"], name)] : [job];
  });
}

export const jobsOf = cached((doc: Obj) => jobsAt(doc, ["jobs"], null));
const jobsById = cached((doc: Obj) => new Map(jobsOf(doc).map((job) => [job.id, job])));
export const findJob = (doc: Obj, id: string) => jobsById(doc).get(id);

export function outputName(step: Step): string | undefined {
  if (step.declared?.phase !== "output") return undefined;
  return asText(step.settings.get(settingsWith(step.declared, "name")[0] ?? "name"));
}

export const outputsOf = (job: Job) => job.steps.flatMap((step) => outputName(step) ?? []);

/** What a name means to a job that is inside `loop`, or in none. */
export function resolve(doc: Obj, loop: string | null, reference: string): Source | undefined {
  const [name = "", output] = reference.split(".");
  if (loop !== null && equalNames(name, "previous")) return { kind: "previous", id: loop };
  const named = jobsOf(doc).filter((job) => equalNames(job.name, name));
  const job = named.find((each) => each.loop === loop) ?? named.find((each) => each.loop === null);
  if (job) return { kind: "job", id: job.id, output };
  const input = inputNames(doc).find((each) => equalNames(each, name));
  return input === undefined ? undefined : { kind: "input", id: input };
}

export function referenceTo(doc: Obj, source: Source): string {
  if (source.kind !== "job") return source.kind === "previous" ? "previous" : source.id;
  const name = findJob(doc, source.id)?.name ?? source.id;
  return source.output === undefined ? name : `${name}.${source.output}`;
}

export function loopOf(doc: Obj, source: Source): string | null {
  if (source.kind === "previous") return source.id;
  return source.kind === "job" ? (findJob(doc, source.id)?.loop ?? null) : null;
}

function linksInto(doc: Obj, job: Job): Link[] {
  const links = (kind: LinkKind, step: number | null, setting: string[], holder: Obj) =>
    asTexts(getIn(holder, setting)).map((reference) => {
      const source = resolve(doc, job.loop, reference);
      return { kind, job: job.id, step, setting, reference, source };
    });
  return [
    ...links("from", null, ["from"], job.value),
    ...links("after", null, ["after"], job.value),
    ...job.steps.flatMap((step, index) =>
      sourcePaths(step.declared).flatMap((key) => links("join", index, key, step.settings)),
    ),
  ];
}

export const linksOf = cached((doc: Obj) => jobsOf(doc).flatMap((job) => linksInto(doc, job)));

/** The job and all that waits for it. A loop waits for the jobs inside it. */
function dependants(doc: Obj, id: string): Set<string> {
  const found = new Set([id]);
  for (const each of found) {
    const loop = findJob(doc, each)?.loop;
    if (loop) found.add(loop);
    for (const { source, job } of linksOf(doc)) {
      if (source?.kind === "job" && source.id === each) found.add(job);
    }
  }
  return found;
}

/** Why the job can't take `source` in this way, if it can't. */
export function refusal(doc: Obj, source: Source, job: Job, kind: LinkKind): string | undefined {
  const name = referenceTo(doc, source);
  const loop = loopOf(doc, source);
  if (kind === "after" && (source.kind !== "job" || source.output !== undefined)) {
    return `A job can only wait for another job, and ${name} is not one.`;
  }
  if (loop !== null && loop !== job.loop) {
    return `${name} is inside the loop ${loop}. Read ${loop} itself for the loop's result.`;
  }
  if (source.kind === "job" && dependants(doc, job.id).has(source.id)) {
    return source.id === job.id
      ? "That would make a cycle: a job can't depend on itself. To repeat jobs, add a loop."
      : `That would make a cycle: ${name} already depends on ${job.name}.`;
  }
  return undefined;
}

/** Every name that the job could take in this way. */
export function offeredSources(doc: Obj, job: Job, kind: LinkKind): string[] {
  const waiting = dependants(doc, job.id);
  const jobs = jobsOf(doc).filter(
    (each) => !waiting.has(each.id) && (each.loop === null || each.loop === job.loop),
  );
  const names = jobs.map((each) => each.name);
  if (kind === "after") return names;
  const outputs = jobs.flatMap((each) => outputsOf(each).map((name) => `${each.name}.${name}`));
  const previous = job.loop === null ? [] : ["previous"];
  return [...new Set([...previous, ...inputNames(doc), ...names, ...outputs])];
}

export const takenNames = (doc: Obj) => [
  "previous",
  ...inputNames(doc),
  ...jobsOf(doc).map((job) => job.name),
];

/** The nearest thing to this text that can name an input, a job or an output. */
export const validName = (text: string) =>
  text
    .trim()
    .replace(/[^\p{L}\p{N}_]+/gu, "_")
    .replace(/^_+/, "")
    .replace(/^(?=\p{N})/u, "n");

export function freeName(wanted: string, taken: string[]): string {
  const stem = validName(wanted).slice(0, 60) || "data";
  let name = stem;
  for (let n = 2; taken.some((each) => equalNames(each, name)); n++) {
    name = `${stem.replace(/_\d+$/, "")}_${n}`;
  }
  return name;
}
