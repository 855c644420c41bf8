// Each edit makes a new document from an old one.

import {
  catalog,
  exampleOf,
  readStep,
  type Step,
  type StepKind,
  settingsWith,
  sourcePaths,
  writeStep,
} from "./catalog";
import {
  asList,
  asObj,
  asText,
  asTexts,
  getIn,
  type Json,
  num,
  type Obj,
  obj,
  type Path,
  renameKey,
  setIn,
} from "./json";
import {
  equalNames,
  findJob,
  freeName,
  type Job,
  jobsOf,
  type Link,
  type LinkKind,
  linksOf,
  outputName,
  outputsOf,
  type Source,
  takenNames,
} from "./workflow";

const POSITIONS: Path = ["layout", "positions"];

export const oneOrList = (names: string[]): Json | undefined =>
  names.length > 1 ? names : names[0];

const holderOf = (loop: string | null): Path =>
  loop === null ? ["jobs"] : ["jobs", loop, "loop", "jobs"];

const outputNames = (doc: Obj) => jobsOf(doc).flatMap(outputsOf);

// Links

function rewrite(doc: Obj, link: Link, change: (references: string[]) => string[]): Obj {
  const job = findJob(doc, link.job);
  const step = link.step === null ? undefined : job?.steps[link.step];
  if (!job) return doc;
  const names = change(asTexts(getIn(step?.settings ?? job.value, link.setting)));
  const value = link.kind === "after" && names.length ? names : oneOrList(names);
  if (!step || link.step === null) return setIn(doc, [...job.path, ...link.setting], value);
  const settings = setIn(step.settings, link.setting, value);
  return setIn(doc, [...job.path, "steps", link.step], writeStep({ ...step, settings }));
}

/** Changes every reference to a source; `change` gives nothing to remove it. */
function redirect(
  doc: Obj,
  matches: (source: Source) => boolean,
  change: (reference: string) => string[],
): Obj {
  return linksOf(doc)
    .filter((link) => link.source && matches(link.source))
    .reduce(
      (next, link) =>
        rewrite(next, link, (all) => all.flatMap((r) => (r === link.reference ? change(r) : r))),
      doc,
    );
}

export const disconnect = (doc: Obj, link: Link) =>
  rewrite(doc, link, (all) => all.filter((reference) => reference !== link.reference));

/** A join without a `step` becomes a new step, before the outputs that end the job. */
export function connect(
  doc: Obj,
  reference: string,
  job: Job,
  kind: LinkKind,
  step: number | null,
): [Obj, number | null] {
  let next = doc;
  let index = step;
  const joining = catalog.steps.find((each) =>
    settingsWith(each, "source").some((key) => each.schema.required?.includes(key)),
  );
  if (kind === "join" && index === null && joining) {
    index = beforeLastOutputs(job);
    next = insertStep(doc, job, index, newStep(doc, job, joining));
  }
  const declared = index === null ? undefined : findJob(next, job.id)?.steps[index]?.declared;
  const setting = sourcePaths(declared)[0] ?? [kind];
  const link = { kind, job: job.id, step: index, setting, reference, source: undefined };
  const add = (all: string[]) =>
    kind === "join" && !settingsWith(declared, "query").length
      ? [reference]
      : [...new Set([...all, reference])];
  return [rewrite(next, link, add), index];
}

// Steps

export const beforeLastOutputs = (job: Job) =>
  job.steps.findLastIndex((step) => step.declared?.phase !== "output") + 1;

export function newStep(doc: Obj, job: Job, declared: StepKind, given = obj()): Json {
  // Code starts from the example, which shows the functions to write. The rest starts empty.
  const code = settingsWith(declared, "python");
  const settings = new Map([...exampleOf(declared)].filter(([key]) => code.includes(key)));
  if (declared.phase === "output") settings.set("name", freeName(job.name, outputNames(doc)));
  if (declared.kind === "top") settings.set("n", num(10));
  return writeStep({ kind: declared.kind, declared, settings: new Map([...settings, ...given]) });
}

export function insertStep(doc: Obj, job: Job, index: number, step: Json): Obj {
  const path = [...job.path, "steps"];
  return setIn(doc, path, asList(getIn(doc, path)).toSpliced(index, 0, step));
}

export function replaceStep(doc: Obj, job: Job, index: number, step: Step): Obj {
  const old = job.steps[index] && outputName(job.steps[index]);
  const name = outputName(step);
  let next = setIn(doc, [...job.path, "steps", index], writeStep(step));
  if (old !== undefined && old !== name) {
    next = redirect(next, isOutput(job, old), () => [`${job.name}.${name}`]);
  }
  return next;
}

const isOutput = (job: Job, name: string) => (source: Source) =>
  [job.id, job.loop].includes(source.id) &&
  source.output !== undefined &&
  equalNames(source.output, name);

export const removeStep = (doc: Obj, job: Job, index: number) =>
  setIn(doc, [...job.path, "steps", index], undefined);

/** `to` counts the target's steps as they are after the step has left. */
export function moveStep(doc: Obj, job: Job, index: number, target: Job, to: number): Obj {
  const step = getIn(doc, [...job.path, "steps", index]) ?? null;
  return insertStep(removeStep(doc, job, index), target, to, step);
}

function withFreeOutput(written: Json, taken: string[]): Json {
  const step = readStep(written);
  const old = outputName(step);
  if (old === undefined) return written;
  const name = freeName(old, taken);
  taken.push(name);
  return writeStep({ ...step, settings: setIn(step.settings, ["name"], name) });
}

export function duplicateStep(doc: Obj, job: Job, index: number): Obj {
  const step = getIn(doc, [...job.path, "steps", index]) ?? null;
  return insertStep(doc, job, index + 1, withFreeOutput(step, outputNames(doc)));
}

// Jobs and inputs

export function addJob(doc: Obj, loop: string | null, from: string | undefined): [Obj, string] {
  const name = freeName("job_1", takenNames(doc));
  const value = obj({ ...(from ? { from } : {}), steps: [] });
  let next = setIn(doc, [...holderOf(loop), name], value);
  if (loop === null) return [next, name];
  // A chain that grows at its end keeps feeding the next round from there.
  const last = asText(getIn(doc, ["jobs", loop, "loop", "next"]));
  if (!last || last === from) next = setIn(next, ["jobs", loop, "loop", "next"], name);
  return [next, `${loop}/${name}`];
}

export function addLoop(doc: Obj, from: string | undefined): [Obj, string] {
  const name = freeName("loop_1", takenNames(doc));
  const value = obj({ ...(from ? { from } : {}), loop: obj({ max_rounds: num(10) }), steps: [] });
  return [addJob(setIn(doc, ["jobs", name], value), name, "previous")[0], name];
}

export function addInput(doc: Obj, dataset: string | undefined): [Obj, string] {
  const name = freeName(dataset ?? "input", takenNames(doc));
  return [setIn(doc, ["inputs", name], obj(dataset ? { dataset } : {})), name];
}

export function duplicateJob(doc: Obj, job: Job): [Obj, string] {
  const name = freeName(job.name, takenNames(doc));
  const id = job.loop === null ? name : `${job.loop}/${name}`;
  const taken = outputNames(doc);
  let next = setIn(doc, [...holderOf(job.loop), name], job.value);
  for (const copy of jobsOf(next).filter((each) => each.id === id || each.loop === id)) {
    for (const [index, written] of asList(copy.value.get("steps")).entries()) {
      const current = findJob(next, copy.id) ?? copy;
      if (copy.steps[index]?.declared?.phase !== "output") continue;
      const step = readStep(withFreeOutput(written, taken));
      next = replaceStep(next, current, index, step);
    }
  }
  return [next, id];
}

const isSource = (kind: Source["kind"], id: string) => (source: Source) =>
  source.kind === kind && source.id === id;

const renamed = (name: string) => (reference: string) => [reference.replace(/^[^.]*/, name)];

function setNext(doc: Obj, job: Job, name: string | undefined): Obj {
  const path = ["jobs", job.loop ?? "", "loop", "next"];
  return equalNames(asText(getIn(doc, path)), job.name) ? setIn(doc, path, name) : doc;
}

export function renameJob(doc: Obj, job: Job, name: string): Obj {
  let next = redirect(doc, isSource("job", job.id), renamed(name));
  next = job.loop === null ? renameKey(next, POSITIONS, job.name, name) : setNext(next, job, name);
  return renameKey(next, holderOf(job.loop), job.name, name);
}

export function renameInput(doc: Obj, old: string, name: string): Obj {
  const next = redirect(doc, isSource("input", old), renamed(name));
  return renameKey(renameKey(next, POSITIONS, old, name), ["inputs"], old, name);
}

export function removeJob(doc: Obj, job: Job): Obj {
  const next = setNext(
    redirect(doc, isSource("job", job.id), () => []),
    job,
    undefined,
  );
  return setIn(setIn(next, job.path, undefined), [...POSITIONS, job.id], undefined);
}

export function removeInput(doc: Obj, name: string): Obj {
  const next = redirect(doc, isSource("input", name), () => []);
  return setIn(setIn(next, ["inputs", name], undefined), [...POSITIONS, name], undefined);
}

// Layout

export type Point = { x: number; y: number };

export function positionsOf(doc: Obj): [string, Point][] {
  return [...asObj(getIn(doc, POSITIONS))].flatMap(([name, place]) => {
    const [x = Number.NaN, y = Number.NaN] = asTexts(place).map(Number);
    return Number.isFinite(x + y) ? [[name, { x, y }] as [string, Point]] : [];
  });
}

export function place(doc: Obj, positions: [string, Point][]): Obj {
  const rounded = ({ x, y }: Point) => [num(Math.round(x)), num(Math.round(y))];
  return setIn(doc, POSITIONS, new Map(positions.map(([name, point]) => [name, rounded(point)])));
}
