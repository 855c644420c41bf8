// Keeps the checks and the preview in step with the document.

import { type Obj, type Path, same } from "../model/json";
import { findJob, inputNames, jobsOf } from "../model/workflow";
import { withoutLayout } from "../model/yaml";
import {
  type Column,
  type Connection,
  call,
  type Dataset,
  type Description,
  messageOf,
  type Preview,
  type Problem,
} from "./api";
import { page } from "./page";
import {
  getState,
  jobSelection,
  type Selection,
  type State,
  setState,
  subscribe,
  WORKFLOW,
} from "./store";

const PAUSE_MS = 100;
const NO_PROBLEMS: Problem[] = [];

/** Runs `task` after a pause, one at a time, and once more if it was asked for meanwhile. */
function latest(task: () => Promise<void>): (delay?: number) => void {
  let timer: number | undefined;
  let running = false;
  let again = false;
  async function run() {
    again = true;
    if (running) return;
    running = true;
    while (again) {
      again = false;
      await task();
    }
    running = false;
  }
  return (delay = PAUSE_MS) => {
    clearTimeout(timer);
    timer = setTimeout(run, delay);
  };
}

export async function check(): Promise<Description | null> {
  const { doc } = getState();
  // A viewer has no draft, and asks about what is saved.
  const answer = page.canEdit
    ? call<Description>("POST", "designer/describe", { document: doc })
    : call<Description>("GET", `designer/${page.id}/describe`);
  // The last answer stays when there is none; the save status tells of an absent server.
  const description = await answer.catch(() => null);
  const outdated = !same(withoutLayout(doc), withoutLayout(getState().doc));
  if (description && !outdated) setState({ description });
  return description;
}

/** What to preview. A job shows the rows that leave it, and the workflow its first input. */
export function subjectOf({ doc, selection }: State): { job: string; step: number | null } | null {
  if (selection.kind === "input") return { job: selection.name, step: null };
  const [first] = inputNames(doc);
  if (selection.kind === "workflow" && first !== undefined) return { job: first, step: null };
  if (selection.kind !== "job") return null;
  const last = (findJob(doc, selection.job)?.steps.length ?? 0) - 1;
  return { job: selection.job, step: selection.step ?? (last < 0 ? null : last) };
}

/** Which of a chain's steps to preview, while its `use` step is selected. */
let inner: number | null = null;

export function previewInside(step: number | null): void {
  inner = step;
  setState({ exact: null });
  subjects++;
  refresh(0);
}

function ask(doc: Obj, job: string, step: number | null, runCode: boolean): Promise<Preview> {
  const path = `designer/${page.id}/preview`;
  if (page.canEdit)
    return call("POST", path, { document: doc, job, step, inner, run_code: runCode });
  const query = new URLSearchParams(step === null ? { job } : { job, step: `${step}` });
  return call("GET", `${path}?${query}`);
}

// Counts edits and selections. An answer about an earlier one is dropped, and once code was asked
// to run, no answer without it may take its place.
let subjects = 0;
let codeRanFor = -1;

export async function showPreview(runCode = false): Promise<void> {
  const subject = subjectOf(getState());
  const ticket = subjects;
  const isWanted = () => ticket === subjects && (runCode || codeRanFor !== ticket);
  if (!subject || !isWanted()) return;
  if (runCode) codeRanFor = ticket;
  const answer = await ask(getState().doc, subject.job, subject.step, runCode).catch(
    (error): Preview => ({ error: messageOf(error) }),
  );
  if (isWanted()) setState({ preview: { answer, current: true } });
}

const recheck = latest(async () => void (await check()));
const refresh = latest(showPreview);

async function loadDatasets(): Promise<void> {
  const [datasets, connections] = await Promise.all([
    call<Dataset[]>("GET", "designer/datasets"),
    call<Connection[]>("GET", "designer/connections"),
  ]);
  setState({ datasets, connections });
}

export async function startChecking(): Promise<void> {
  subscribe((now, before) => {
    const edited =
      now.doc !== before.doc && !same(withoutLayout(now.doc), withoutLayout(before.doc));
    const moved = now.formKey !== before.formKey;
    if (!edited && !moved) return;
    if (moved) inner = null;
    subjects++;
    setState({
      exact: null,
      preview: moved || !now.preview ? null : { ...now.preview, current: false },
    });
    if (edited) recheck();
    refresh(moved ? 0 : PAUSE_MS);
  });
  // A dataset may have been added or corrected in another tab.
  addEventListener("focus", () => {
    loadDatasets().then(
      () => {
        recheck(0);
        refresh(0);
      },
      () => undefined,
    );
  });
  recheck(0);
  refresh(0);
  await loadDatasets();
}

export const problemsOf = (state: State) => state.description?.problems ?? NO_PROBLEMS;

export const startsWith = (path: Path, prefix: Path) =>
  prefix.every((part, index) => path[index] === part);

export function selectionAt(doc: Obj, path: Path): Selection {
  if (path[0] === "inputs" && path.length > 1) return { kind: "input", name: `${path[1]}` };
  const job = jobsOf(doc).findLast((each) => startsWith(path, each.path));
  if (!job) return WORKFLOW;
  const [key, step] = path.slice(job.path.length);
  return jobSelection(job.id, key === "steps" && typeof step === "number" ? step : null);
}

/** The columns that reach a step, or that leave the job if `step` is past its last. */
export function columnsAt(description: Description | null, job: string, step: number) {
  const known = description && Object.hasOwn(description.jobs, job);
  return ((known && description.jobs[job]?.columns[step]) || null) as Column[] | null;
}
