// A column, a parameter or a counter that gets a new name keeps all that uses it.

import { asObj, type Obj, type Path } from "../model/json";
import { merge } from "../model/merge";
import { callForDocument, messageOf } from "./api";
import { amend, getState, type State, say } from "./store";

export interface Renaming {
  kind: "column" | "parameter" | "counter";
  job?: string;
  /** The first step that gets the column. */
  start?: number;
}

export async function renamedIn(
  document: Obj,
  names: Renaming & { old: string; new: string; before: Obj },
) {
  return (await callForDocument("POST", "designer/rename", { document, ...names })).doc;
}

let pending: Promise<unknown> = Promise.resolve();

/** Ends once the names that were typed have reached the rest of the workflow. */
export const renamesDone = () => pending;

/** A name was typed since `began`. What this changes is undone together with the typing. */
export function followRename(renaming: Renaming, old: string, name: string, began: State): void {
  const typed = getState();
  async function follow() {
    const { doc } = getState();
    const renamed = await renamedIn(doc, { ...renaming, old, new: name, before: began.doc });
    const now = getState();
    if (now.future.length) return; // it was undone
    const conflicts: Path[] = [];
    const merged = asObj(merge(doc, now.doc, renamed, conflicts));
    if (conflicts.length) return say(`Some steps were changed meanwhile, and still use ${old}.`);
    amend(merged, now.doc === typed.doc ? began : undefined);
  }
  pending = pending.then(follow).catch((error) => say(messageOf(error)));
}
