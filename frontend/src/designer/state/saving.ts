// Autosave. What the server doesn't have yet is also kept in the tab, to outlive a reload.

import { asObj, asText, type Obj, parse, same, setIn, stringify } from "../model/json";
import { call, callForDocument, messageOf, Refusal } from "./api";
import { page } from "./page";
import { edit, getState, type State, say, select, setState, subscribe } from "./store";

const PAUSE_MS = 400;
const RETRY_MS = 3000;
const KEY = `mrweb.unsaved.${page.id}`;
const PATH = `workflows/${page.id}`;

interface Unsaved {
  version: number;
  doc: string;
  sent: string | null;
  unparsed: State["unparsed"];
}

let saved = { doc: getState().doc, version: page.version };
let sent: Obj | null = null;
let timer: number | undefined;
let queue: Promise<unknown> = Promise.resolve();

const isDirty = () => getState().doc !== saved.doc;

function remember(): void {
  const { doc, unparsed } = getState();
  if (!isDirty() && !unparsed) {
    sessionStorage.removeItem(KEY);
    return;
  }
  const { version } = saved;
  const unsaved: Unsaved = {
    version,
    doc: stringify(doc),
    sent: sent && stringify(sent),
    unparsed,
  };
  sessionStorage.setItem(KEY, JSON.stringify(unsaved));
}

function recall(): void {
  const unsaved: Unsaved | null = JSON.parse(sessionStorage.getItem(KEY) ?? "null");
  if (!unsaved) return;
  if (unsaved.unparsed) setState({ unparsed: unsaved.unparsed, view: "yaml" });
  const doc = asObj(parse(unsaved.doc));
  if (same(doc, saved.doc)) return;
  // A save that was under way at the reload may have arrived.
  if (unsaved.sent !== stringify(saved.doc)) saved.version = unsaved.version;
  edit(doc);
}

async function write(version: number | null): Promise<void> {
  const { doc } = getState();
  sent = doc;
  remember();
  try {
    const answer = await call<{ version: number }>("PUT", PATH, { document: doc, version });
    saved = { doc, version: answer.version };
    setState({ saving: { state: isDirty() ? "saving" : "saved" } });
  } catch (error) {
    const status = error instanceof Refusal ? error.status : 0;
    if (status === 409) setState({ saving: { state: "stale" } });
    else if (status === 0 || status >= 500) {
      setState({ saving: { state: "offline" } });
      schedule(RETRY_MS);
    } else setState({ saving: { state: "refused", reason: messageOf(error) } });
  }
  remember();
}

function schedule(delay: number): void {
  clearTimeout(timer);
  timer = setTimeout(flush, delay);
}

/** Saves now, and says whether the server then has everything. */
export async function flush(): Promise<boolean> {
  clearTimeout(timer);
  queue = queue.then(async () => {
    if (getState().saving.state === "stale") return;
    if (isDirty()) await write(saved.version);
    else setState({ saving: { state: "saved" } });
  });
  await queue;
  return !isDirty();
}

/** Takes the server's document as an edit, so that undo brings the present one back. */
export function adopt(answer: { doc: Obj; version: number }): void {
  saved = answer;
  edit(answer.doc);
  saved = { ...answer, doc: getState().doc };
  setState({ saving: { state: "saved" }, unparsed: null });
  select(getState().selection);
  remember();
}

const reporting = (action: () => Promise<void>) => () => action().catch((e) => say(messageOf(e)));

export const keepMine = () => write(null);
export const takeTheirs = reporting(async () => adopt(await callForDocument("GET", PATH)));

export const saveAsCopy = reporting(async () => {
  const { doc } = getState();
  const document = setIn(doc, ["name"], `Copy of ${asText(doc.get("name")) || "a workflow"}`);
  const { url } = await call<{ url: string }>("POST", "workflows", { document });
  saved.doc = doc;
  remember();
  location.assign(url);
});

export function startSaving(): void {
  subscribe((now, before) => {
    if (now.doc === before.doc && now.unparsed === before.unparsed) return;
    remember();
    if (now.doc === before.doc || now.saving.state === "stale") return;
    if (now.saving.state === "saved") setState({ saving: { state: "saving" } });
    schedule(PAUSE_MS);
  });
  addEventListener("beforeunload", (event) => {
    if (!isDirty() && !getState().unparsed) return;
    void flush();
    event.preventDefault();
  });
  recall();
}
