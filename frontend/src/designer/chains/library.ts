// The chains that a workflow can use: its own, and those of the server's library.

import { create } from "zustand";
import { beforeLastOutputs, insertStep } from "../model/edits";
import { asList, asObj, asText, asTexts, getIn, type Obj, obj, setIn } from "../model/json";
import { equalNames, findJob, type Job } from "../model/workflow";
import { call, callForValue } from "../state/api";
import { addJob } from "../state/commands";
import { page } from "../state/page";
import { flush } from "../state/saving";
import { edit, getState, jobSelection, say, select, selectedJob, setState } from "../state/store";

export interface Chain {
  name: string;
  description: string;
  params: Record<string, unknown>;
  /** Its file in the library, and that file's page. The workflow's own chains have neither. */
  file?: string;
  url?: string;
}

export const useLibrary = create<Chain[]>(() => []);

export async function loadLibrary(): Promise<void> {
  const chains = await call<Chain[]>("GET", "designer/chains").catch(() => null);
  if (chains) useLibrary.setState(chains, true);
}

export const ownChains = (doc: Obj): Chain[] =>
  [...asObj(doc.get("chains"))].map(([name, chain]) => ({
    name,
    description: asText(getIn(chain, ["description"])),
    params: Object.fromEntries(asObj(getIn(chain, ["params"]))),
  }));

/** The library's file that gives the workflow this chain, if one does. */
export function homeOf(name: string): string | undefined {
  const homes = Object.entries(getState().description?.chains ?? {});
  return homes.find(([other]) => equalNames(other, name))?.[1];
}

function including(doc: Obj, file: string | undefined): Obj {
  const files = asTexts(doc.get("include"));
  return !file || files.includes(file) ? doc : setIn(doc, ["include"], [...files, file]);
}

/** After the selected step, at the end of the selected job, or in a new job. */
export function addChain({ name, file }: Chain): void {
  if (!selectedJob(getState())) addJob();
  const { doc, selection } = getState();
  const job = selectedJob(getState());
  if (!job || selection.kind !== "job") return;
  const home = homeOf(name);
  if (file && home && home !== file) {
    say(`This workflow has a chain ${name} already, from ${home}.`);
    return;
  }
  const index = selection.step === null ? beforeLastOutputs(job) : selection.step + 1;
  edit(including(insertStep(doc, job, index, obj({ use: name })), home ? undefined : file));
  select(jobSelection(job.id, index));
  setState({ tab: "preview" });
}

/** Moves the steps from `first` to `last` into the library, and uses them from there. */
export async function saveAsChain(id: string, first: number, last: number, name: string) {
  const stepsOf = (job: Job) => asList(job.value.get("steps"));
  await flush(); // only code that is saved may be moved by everyone
  const job = findJob(getState().doc, id);
  if (!job) return;
  const steps = stepsOf(job).slice(first, last + 1);
  const answer = await callForValue("POST", `designer/${page.id}/chain`, {
    document: obj({ name, steps }),
  });
  const rest = [...stepsOf(job)];
  rest.splice(first, steps.length, obj({ use: name }));
  const next = setIn(getState().doc, [...job.path, "steps"], rest);
  edit(including(next, asText(answer.get("file"))));
  select(jobSelection(id, first));
  await loadLibrary();
}
