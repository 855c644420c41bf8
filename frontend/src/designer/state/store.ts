import { create } from "zustand";
import { asObj, type Obj, parse, same } from "../model/json";
import { findJob, inputNames, type Link } from "../model/workflow";
import type { Connection, Dataset, Description, Preview } from "./api";
import type { Exact } from "./exact";
import { page } from "./page";

export type Selection =
  | { kind: "workflow" }
  | { kind: "input"; name: string }
  | { kind: "job"; job: string; step: number | null }
  | { kind: "link"; link: Link };

/** Saved elsewhere since: "stale" if this tab has edits of its own, and else "outdated". */
export type Saving =
  | { state: "saved" | "saving" | "offline" | "stale" | "outdated" | "deleted" }
  | { state: "refused"; reason: string };

/** YAML that was typed but is not in the document yet. */
export interface Unparsed {
  text: string;
  /** The document when the typing began, as JSON. */
  base: string;
  error: string;
  cause?: "outage" | "conflict";
}

interface Moment {
  doc: Obj;
  selection: Selection;
}

export interface State extends Moment {
  past: Moment[];
  future: Moment[];
  /** Changes when the forms must start afresh, which a rename must not cause. */
  formKey: number;
  /** Whether the form should take the focus when it appears. */
  focusForm: boolean;
  description: Description | null;
  preview: { answer: Preview; current: boolean } | null;
  exact: Exact | null;
  datasets: Dataset[];
  connections: Connection[];
  signedOut: boolean;
  saving: Saving;
  view: "canvas" | "yaml";
  unparsed: Unparsed | null;
  tab: "preview" | "problems" | "plan";
  dialog: "run" | "outputs" | "history" | "keys" | "chain" | null;
  toast: { text: string } | null;
}

export const WORKFLOW: Selection = { kind: "workflow" };
const UNDO_DEPTH = 200;
const TYPING_PAUSE_MS = 1500;

export const useDesigner = create<State>(() => ({
  doc: asObj(parse(page.document)),
  selection: WORKFLOW,
  past: [],
  future: [],
  formKey: 0,
  focusForm: false,
  description: null,
  preview: null,
  exact: null,
  datasets: [],
  connections: [],
  signedOut: false,
  saving: { state: "saved" },
  view: "canvas",
  unparsed: null,
  tab: "preview",
  dialog: null,
  toast: null,
}));

export const { getState, setState, subscribe } = useDesigner;

export const jobSelection = (job: string, step: number | null = null): Selection => ({
  kind: "job",
  job,
  step,
});

/** The selection, or the nearest thing to it that the document has. */
function existing(doc: Obj, selection: Selection): Selection {
  if (selection.kind === "input" && !inputNames(doc).includes(selection.name)) return WORKFLOW;
  if (selection.kind !== "job") return selection;
  const job = findJob(doc, selection.job);
  if (!job) return WORKFLOW;
  return selection.step === null || job.steps[selection.step] ? selection : jobSelection(job.id);
}

let typing = { field: "", at: 0 };

export function select(selection: Selection, focusForm = false): void {
  const { doc, formKey } = getState();
  typing = { field: "", at: 0 };
  setState({ selection: existing(doc, selection), formKey: formKey + 1, focusForm });
}

/** Quick edits of one `field` are undone together. `selection` follows a rename. */
export function edit(doc: Obj, field = "", selection?: Selection): void {
  const now = getState();
  if (!page.canEdit || same(doc, now.doc)) return;
  const continues = field && field === typing.field && Date.now() - typing.at < TYPING_PAUSE_MS;
  typing = { field, at: Date.now() };
  const moment = { doc: now.doc, selection: now.selection };
  setState({
    doc,
    selection: existing(doc, selection ?? now.selection),
    past: continues ? now.past : [...now.past, moment].slice(-UNDO_DEPTH),
    future: [],
  });
}

/** Completes the latest edit. With `since`, all the edits after that state are undone as one. */
export function amend(doc: Obj, since?: State): void {
  const { past, doc: present } = getState();
  const moment = since && { doc: since.doc, selection: since.selection };
  setState({
    doc: same(doc, present) ? present : doc,
    past: moment ? [...since.past, moment] : past,
  });
}

function travel(from: "past" | "future", to: "past" | "future"): void {
  const now = getState();
  const moment = now[from].at(-1);
  if (!moment) return;
  typing = { field: "", at: 0 };
  const moved = JSON.stringify(moment.selection) !== JSON.stringify(now.selection);
  setState({
    ...moment,
    [from]: now[from].slice(0, -1),
    [to]: [...now[to], { doc: now.doc, selection: now.selection }],
    formKey: now.formKey + Number(moved),
    focusForm: false,
  });
}

export const undo = () => travel("past", "future");
export const redo = () => travel("future", "past");
export const say = (text: string) => setState({ toast: { text } });

export function selectedJob({ doc, selection }: Moment) {
  return selection.kind === "job" ? findJob(doc, selection.job) : undefined;
}
