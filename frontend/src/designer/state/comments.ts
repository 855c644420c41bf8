// A document has no comments. The server keeps the text that has them, and fits it to the document.

import type { Obj } from "../model/json";
import { withoutLayout } from "../model/yaml";
import { call } from "./api";
import { page } from "./page";
import { flush } from "./saving";

let hasComments = page.hasComments;
/** The text on the screen lacks the server's comments, and so must not replace them. */
let isBare = false;
let storing: Promise<unknown> = Promise.resolve();

export const needsFetching = () => hasComments;

/** The document's text with its comments, or null if the server doesn't answer. */
export async function fetchCommented(doc: Obj): Promise<string | null> {
  await storing;
  const path = `designer/${page.id}/text`;
  const asked = page.canEdit
    ? call<{ text: string }>("POST", path, { document: withoutLayout(doc) })
    : call<{ text: string }>("GET", path);
  const answer = await asked.catch(() => null);
  isBare = !answer;
  return answer?.text ?? null;
}

/** After the document itself, so that a tab whose save is refused stores no text either. */
export function keepComments(text: string): void {
  hasComments ||= text.includes("#");
  if (!hasComments || isBare) return;
  storing = storing
    .then(async () => (await flush()) && call("PUT", `designer/${page.id}/text`, { text }))
    .catch(() => undefined);
}
