// What buttons, keys and the canvas ask for: an edit, and where the selection goes after it.

import type { StepKind } from "../model/catalog";
import * as edits from "../model/edits";
import { getIn, type Obj, same, setIn } from "../model/json";
import { deadEnds, presetStep, withOutput } from "../model/recipes";
import {
  findJob,
  inputNames,
  type Job,
  type LinkKind,
  loopOf,
  referenceTo,
  refusal,
  type Source,
} from "../model/workflow";
import { call, messageOf } from "./api";
import { check } from "./checking";
import { page } from "./page";
import { renamesDone } from "./renames";
import { flush, savedVersion } from "./saving";
import { knownStart, startOf } from "./starts";
import {
  amend,
  edit,
  getState,
  jobSelection,
  type Selection,
  say,
  select,
  selectedJob,
  setState,
  WORKFLOW,
} from "./store";
import { applyYaml } from "./yaml";

function apply(doc: Obj, selection: Selection, focusForm = false): void {
  if (!page.canEdit) return;
  edit(doc);
  select(selection, focusForm);
}

/** What a new job most likely reads: the selected input, the selected job's, or the first. */
function likelySource(): Source | undefined {
  const { doc, selection } = getState();
  const job = selectedJob(getState());
  if (job && job.loop !== null) return { kind: "job", id: job.id };
  const inputs = inputNames(doc);
  const read = inputs.find((name) => name === job?.value.get("from"));
  const id = selection.kind === "input" ? selection.name : (read ?? inputs[0]);
  return id === undefined ? undefined : { kind: "input", id };
}

export function addInput(dataset?: string): void {
  const { doc, datasets } = getState();
  const only = datasets.length === 1 ? datasets[0]?.name : undefined;
  const [next, name] = edits.addInput(doc, dataset ?? only);
  apply(next, { kind: "input", name }, !dataset);
}

/** By job: whether its source is only our guess, which a source that is dragged there replaces. */
const isGuessed = new Map<string, boolean>();

export function addJob(chosen?: Source): void {
  const { doc } = getState();
  const source = chosen ?? likelySource();
  const loop = source ? loopOf(doc, source) : null;
  const [next, id] = edits.addJob(doc, loop, source && referenceTo(doc, source));
  isGuessed.set(id, !chosen);
  apply(next, jobSelection(id), true);
  if (source?.kind !== "input" || !page.canEdit) return;
  const known = knownStart(source.id);
  if (known) startWith(source.id, known.preset);
  else void startOf(source.id).then(({ preset }) => startWith(source.id, preset));
}

/** Gives the new job over a log the step that reads its format, unless it has steps by now. */
function startWith(input: string, preset: string | null | undefined): void {
  const job = selectedJob(getState());
  if (!preset || !job || job.steps.length || job.value.get("from") !== input) return;
  amend(edits.insertStep(getState().doc, job, 0, presetStep(preset)));
}

export function renameJob(job: Job, name: string): void {
  const id = job.loop === null ? name : `${job.loop}/${name}`;
  isGuessed.set(id, hasGuessedSource(job));
  edit(edits.renameJob(getState().doc, job, name), "name", jobSelection(id));
}

const hasGuessedSource = (job: Job) =>
  typeof job.value.get("from") === "string" && (isGuessed.get(job.id) ?? !job.steps.length);

/** Without the guessed source, and the step that was added to read it. */
function withoutGuess(doc: Obj, job: Job): Obj {
  const preset = knownStart(`${job.value.get("from")}`)?.preset;
  const isOurs = preset && same(getIn(job.value, ["steps", 0]), presetStep(preset));
  return setIn(isOurs ? edits.removeStep(doc, job, 0) : doc, [...job.path, "from"], undefined);
}

export function addLoop(): void {
  const { doc } = getState();
  const job = selectedJob(getState());
  const [next, id] = edits.addLoop(doc, job ? (job.loop ?? job.id) : likelySource()?.id);
  apply(next, jobSelection(id), true);
}

export function insertStep(declared: StepKind, job: Job, index: number, settings?: Obj): void {
  const { doc } = getState();
  if (declared.code && !page.canCode) {
    say(`A ${declared.kind} step is code. Ask an admin for the permission to write code.`);
    return;
  }
  const next = edits.insertStep(doc, job, index, edits.newStep(doc, job, declared, settings));
  apply(next, jobSelection(job.id, index), true);
  setState({ tab: "preview" });
}

/** After the selected step, at the end of the selected job, or in a new job. */
export function addStep(declared: StepKind, settings?: Obj): void {
  const isNew = !selectedJob(getState());
  if (isNew) addJob();
  const { selection } = getState();
  const job = selectedJob(getState());
  if (!job || selection.kind !== "job") return;
  const end = declared.phase === "output" ? job.steps.length : edits.beforeLastOutputs(job);
  // A new job over a log may have just been given this very step.
  if (isNew && job.steps[0]?.kind === declared.kind) select(jobSelection(job.id, 0), true);
  else insertStep(declared, job, selection.step === null ? end : selection.step + 1, settings);
}

export function moveStep(job: Job, index: number, target: Job, to: number): void {
  apply(edits.moveStep(getState().doc, job, index, target, to), jobSelection(target.id, to));
}

export function nudgeStep(by: -1 | 1): void {
  const { selection } = getState();
  const job = selectedJob(getState());
  if (!job || selection.kind !== "job" || selection.step === null) return;
  if (job.steps[selection.step + by]) moveStep(job, selection.step, job, selection.step + by);
}

export function connect(source: Source, id: string, kind: LinkKind, step: number | null): void {
  const { doc } = getState();
  const job = findJob(doc, id);
  if (!job) return;
  const why = refusal(doc, source, job, kind);
  if (why) {
    say(why);
    return;
  }
  const reference = referenceTo(doc, source);
  const replaces = kind === "from" && hasGuessedSource(job) && job.value.get("from") !== reference;
  if (kind === "from") isGuessed.set(id, false);
  const base = replaces ? withoutGuess(doc, job) : doc;
  const [next, index] = edits.connect(base, reference, job, kind, step);
  apply(next, jobSelection(id, index));
}

export function duplicate(): void {
  const { doc, selection } = getState();
  const job = selectedJob(getState());
  if (!job || selection.kind !== "job") return;
  if (selection.step === null) {
    const [next, id] = edits.duplicateJob(doc, job);
    apply(next, jobSelection(id), true);
  } else {
    apply(edits.duplicateStep(doc, job, selection.step), jobSelection(job.id, selection.step + 1));
  }
}

export function remove(): void {
  const { doc, selection } = getState();
  const job = selectedJob(getState());
  if (selection.kind === "input") apply(edits.removeInput(doc, selection.name), WORKFLOW);
  if (selection.kind === "link") {
    apply(edits.disconnect(doc, selection.link), jobSelection(selection.link.job));
  }
  if (!job || selection.kind !== "job") return;
  const { step } = selection;
  if (step === null) apply(edits.removeJob(doc, job), WORKFLOW);
  else apply(edits.removeStep(doc, job, step), jobSelection(job.id, step ? step - 1 : null));
}

export const tidy = () => edit(setIn(getState().doc, ["layout"], undefined));

export async function submitRun(params: Record<string, string>): Promise<void> {
  const body = { workflow: page.id, version: savedVersion(), params };
  const { url } = await call<{ url: string }>("POST", "runs", body);
  setState({ dialog: null });
  location.assign(url);
}

/** A chain that a job uses may hold its output, which only the server's check can see. */
export const lackingOutputs = ({ doc, description } = getState()) =>
  deadEnds(doc).filter(({ id }) => !Object.keys(description?.jobs[id]?.outputs ?? {}).length);

export async function addOutputsAndRun(): Promise<void> {
  const { doc } = getState();
  edit(lackingOutputs().reduce(withOutput, doc));
  await run();
}

/** Runs what is on the screen, after asking about missing outputs, and for any parameters. */
export async function run(needsOutputs = true): Promise<void> {
  await Promise.all([applyYaml(), renamesDone()]);
  const [saved, description] = await Promise.all([flush(), check()]);
  const { doc, unparsed } = getState();
  const count = description?.problems.length ?? 0;
  const params = doc.get("params");
  if (unparsed) {
    setState({ view: "yaml" });
    say("Your YAML edits are not saved. Fix or discard them before running.");
  } else if (count) {
    setState({ tab: "problems" });
    say(`Fix ${count === 1 ? "the problem" : `the ${count} problems`} before running.`);
  } else if (!saved) say("What you see is not the saved version, so it can't be run yet.");
  else if (needsOutputs && lackingOutputs().length) setState({ dialog: "outputs" });
  else if (params instanceof Map && params.size) setState({ dialog: "run" });
  else await submitRun({}).catch((error) => say(messageOf(error)));
}
