// Brings typed YAML into the document. Only what the typing changed is applied, so that edits made
// meanwhile on the canvas, by Undo or by Restore stay, and they in turn never touch the text.

import { asObj, type Obj, type Path, parse, same, setIn, stringify } from "../model/json";
import { merge } from "../model/merge";
import { toYaml, withoutLayout } from "../model/yaml";
import { callForDocument, isOutage, messageOf } from "./api";
import { fetchCommented, keepComments, needsFetching } from "./comments";
import { closeRevision } from "./saving";
import { edit, getState, type State, setState, type Unparsed } from "./store";

const PAUSE_MS = 250;
const RETRY_MS = 3000;

let timer: number | undefined;
/** The text that was applied last, which keeps its spelling while the document is what it says. */
let applied: { text: string; doc: Obj } | null = null;

export function yamlOf({ doc, unparsed }: Pick<State, "doc" | "unparsed">): string {
  if (unparsed) return unparsed.text;
  return applied && same(applied.doc, withoutLayout(doc)) ? applied.text : toYaml(doc);
}

/** Whether the document's text has comments that `loadComments` must fetch first. */
export const lacksComments = (doc: Obj) =>
  needsFetching() && !(applied && same(applied.doc, withoutLayout(doc)));

export async function loadComments(doc: Obj): Promise<void> {
  const text = (await fetchCommented(doc)) ?? toYaml(doc);
  if (getState().doc === doc) applied = { text, doc: withoutLayout(doc) };
}

export function typeYaml(text: string): void {
  const { doc, unparsed } = getState();
  setState({ unparsed: { base: stringify(doc), error: "", ...unparsed, text } });
  clearTimeout(timer);
  timer = setTimeout(applyYaml, PAUSE_MS);
}

const placeOf = (path: Path) =>
  path.map((key) => (typeof key === "number" ? key + 1 : key)).join(" → ");

/** With `overrule`, the text also wins where the same thing was changed both ways. */
export async function applyYaml(overrule = false): Promise<void> {
  clearTimeout(timer);
  const { unparsed } = getState();
  if (!unparsed) return;
  const { text, base } = unparsed;
  const isLatest = () => getState().unparsed?.text === text;
  const hold = (error: string, cause?: Unparsed["cause"]) =>
    setState({ unparsed: { text, base, error, cause } });
  let typed: Obj;
  try {
    typed = (await callForDocument("POST", "designer/parse", { text })).doc;
  } catch (error) {
    if (!isLatest()) return;
    if (!isOutage(error)) return hold(messageOf(error));
    timer = setTimeout(applyYaml, RETRY_MS);
    return hold("The server can't be reached. This text is saved when it is back.", "outage");
  }
  if (!isLatest()) return;

  const { doc } = getState();
  const [before, mine, theirs] = [asObj(parse(base)), typed, doc].map(withoutLayout);
  const conflicts: Path[] = [];
  const merged = asObj(merge(before, mine, theirs, conflicts));
  if (conflicts.length && !overrule) {
    const places = conflicts.map(placeOf).join(", ");
    return hold(`Since you began this text, ${places} was also changed outside it.`, "conflict");
  }
  if (conflicts.length) closeRevision();
  applied = { text, doc: withoutLayout(typed) };
  if (!same(merged, theirs) || typed.has("layout")) {
    const layout = typed.get("layout") ?? doc.get("layout");
    edit(setIn(merged, ["layout"], layout), conflicts.length ? "" : "yaml");
  }
  setState({ unparsed: null });
  keepComments(text);
}

export const discardYaml = () => setState({ unparsed: null });
