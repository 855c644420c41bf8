// How a job over each input best starts: with a log format's step, or with a ready question.

import { getIn, type Obj, obj, stringify } from "../model/json";
import { type Offer, questionsFor } from "../model/offers";
import { presetStep } from "../model/recipes";
import { call, type Preview } from "./api";
import { page } from "./page";
import { getState } from "./store";

export interface Start {
  preset?: string | null;
  questions: Offer[];
}

/** By the input's settings, so that a rename keeps it and another dataset doesn't. */
const asked = new Map<string, Promise<Start>>();
const found = new Map<string, Start>();

export const startKey = (doc: Obj, input: string) =>
  stringify(getIn(doc, ["inputs", input]) ?? null);
export const knownStart = (input: string) => found.get(startKey(getState().doc, input));

async function ask(doc: Obj, input: string): Promise<Start> {
  const preview = (document: Obj, job: string, step: number | null) =>
    call<Preview>("POST", `designer/${page.id}/preview`, { document, job, step });
  const inputs = obj({ rows: getIn(doc, ["inputs", input]) ?? null });
  const alone = obj({ params: doc.get("params") ?? null, inputs });
  const { preset, out } = await preview(alone, "rows", null);
  const jobs = preset && obj({ parsed: obj({ from: "rows", steps: [presetStep(preset)] }) });
  const table = jobs ? (await preview(new Map(alone).set("jobs", jobs), "parsed", 0)).out : out;
  if (!table) throw new Error("The input can't be read yet.");
  return { preset, questions: questionsFor(table) };
}

export function startOf(input: string): Promise<Start> {
  const { doc } = getState();
  const key = startKey(doc, input);
  const start =
    asked.get(key) ??
    ask(doc, input).then(
      (answer) => {
        found.set(key, answer);
        return answer;
      },
      () => {
        asked.delete(key); // the preview says what is wrong
        return { questions: [] };
      },
    );
  asked.set(key, start);
  return start;
}
