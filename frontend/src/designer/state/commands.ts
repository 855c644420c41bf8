// What buttons, keys and the canvas ask for: an edit, and where the selection goes after it.

import type { StepKind } from "../model/catalog";
import * as edits from "../model/edits";
import { type Obj, setIn } from "../model/json";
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
import { flush, savedVersion } from "./saving";
import {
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

export function addJob(source = likelySource()): void {
  const { doc } = getState();
  const loop = source ? loopOf(doc, source) : null;
  const [next, id] = edits.addJob(doc, loop, source && referenceTo(doc, source));
  apply(next, jobSelection(id), true);
}

export function addLoop(): void {
  const { doc } = getState();
  const job = selectedJob(getState());
  const [next, id] = edits.addLoop(doc, job ? (job.loop ?? job.id) : likelySource()?.id);
  apply(next, jobSelection(id), true);
}

export function insertStep(declared: StepKind, job: Job, index: number): void {
  const { doc } = getState();
  if (declared.code && !page.canCode) {
    say(`A ${declared.kind} step is code. Ask an admin for the permission to write code.`);
    return;
  }
  const next = edits.insertStep(doc, job, index, edits.newStep(doc, job, declared));
  apply(next, jobSelection(job.id, index), true);
  setState({ tab: "preview" });
}

/** After the selected step, at the end of the selected job, or in a new job. */
export function addStep(declared: StepKind): void {
  if (!selectedJob(getState())) addJob();
  const { selection } = getState();
  const job = selectedJob(getState());
  if (!job || selection.kind !== "job") return;
  const end = declared.phase === "output" ? job.steps.length : edits.beforeLastOutputs(job);
  insertStep(declared, job, selection.step === null ? end : selection.step + 1);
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
  const [next, index] = edits.connect(doc, referenceTo(doc, source), job, kind, step);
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

/** Runs what is on the screen, after asking for parameters if there are any. */
export async function run(): Promise<void> {
  await applyYaml();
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
  else if (params instanceof Map && params.size) setState({ dialog: "run" });
  else await submitRun({}).catch((error) => say(messageOf(error)));
}
