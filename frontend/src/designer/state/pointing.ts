// Edits that start from the rows in the preview.

import * as edits from "../model/edits";
import { asText, getIn, type Obj, obj } from "../model/json";
import * as recipes from "../model/recipes";
import { findJob, inputNames, type Job } from "../model/workflow";
import { messageOf } from "./api";
import { subjectOf } from "./checking";
import { renamedIn } from "./renames";
import { edit, getState, jobSelection, say, select, setState } from "./store";

/** The rows that enter the previewed step, or those that leave it. */
export type Side = "in" | "out";

function newJob(doc: Obj, input: string): [Obj, Job | undefined, number] {
  const [next, id] = edits.addJob(doc, null, input);
  return [next, findJob(next, id), 0];
}

/** Where a step goes that is to get the rows of that side. An input's rows need a new job. */
function placeFor(doc: Obj, side: Side): [Obj, Job | undefined, number] {
  const subject = subjectOf(getState());
  if (!subject) return [doc, undefined, 0];
  const job = findJob(doc, subject.job);
  if (!job) return newJob(doc, subject.job);
  if (subject.step === null) return [doc, job, 0];
  // After the output that ends a job, a step would change nothing that is written.
  const after = Math.min(subject.step + 1, edits.beforeLastOutputs(job));
  return [doc, job, side === "in" ? subject.step : after];
}

function add([doc, job, index]: [Obj, Job | undefined, number], recipe: recipes.Recipe): void {
  if (!job) return;
  const [next, id, first] = recipes.place(doc, job, index, recipe);
  const last = first + recipe.steps.length - 1;
  const isAnswerSorted = recipe.answer && findJob(next, id)?.steps[last]?.kind === "sort";
  edit(next);
  select(jobSelection(id, isAnswerSorted ? last - 1 : last), true);
  setState({ tab: "preview" });
}

export const applyRecipe = (side: Side, recipe: recipes.Recipe) =>
  add(placeFor(getState().doc, side), recipe);

export function askQuestion(
  input: string,
  preset: string | null | undefined,
  recipe: recipes.Recipe,
) {
  const steps = preset ? [recipes.presetStep(preset), ...recipe.steps] : recipe.steps;
  add(newJob(getState().doc, input), { ...recipe, steps });
}

export async function renameColumn(side: Side, old: string, name: string): Promise<void> {
  const { doc: asked } = getState();
  const [doc, job, start] = placeFor(asked, side);
  if (!job) return;
  try {
    const renamed = await renamedIn(doc, {
      kind: "column",
      old,
      new: name,
      job: job.id,
      start,
      before: doc,
    });
    if (getState().doc !== asked) return say("The workflow changed meanwhile. Rename it again.");
    add([renamed, findJob(renamed, job.id), start], recipes.rename(old, name));
  } catch (error) {
    say(messageOf(error));
  }
}

/** Adds a join with a dataset, which becomes an input unless it is one. */
export function lookUp(side: Side, dataset: string): void {
  const { doc } = getState();
  const known = inputNames(doc).find(
    (name) => asText(getIn(doc, ["inputs", name, "dataset"])) === dataset,
  );
  const [next, input] = known ? [doc, known] : edits.addInput(doc, dataset);
  add(placeFor(next, side), { steps: [obj({ join: obj({ with: input, how: "left" }) })] });
}
