// Autosave, which also watches for saves made elsewhere: "Saved" means that the server's document
// is the one on the screen. What the server doesn't have yet is kept in the tab, to outlive a reload.

import { asObj, asText, type Obj, parse, same, setIn, stringify } from "../model/json";
import { inputNames, jobsOf } from "../model/workflow";
import { call, callForDocument, isOutage, messageOf, Refusal } from "./api";
import { page } from "./page";
import {
  edit,
  getState,
  type Saving,
  say,
  select,
  setState,
  subscribe,
  type Unparsed,
} from "./store";

const PAUSE_MS = 400;
const POLL_MS = 3000;
const PATH = `workflows/${page.id}`;
const keyOf = (id: number) => `mrweb.unsaved.${id}`;

interface Unsaved {
  version?: number;
  doc?: string;
  sent?: string | null;
  unparsed: Unparsed | null;
}

let saved = { doc: getState().doc, version: page.version };
/** A save that got no answer, and so may or may not have arrived. */
let sent: Obj | null = null;
/** Earlier documents that must reach a revision before the present one is saved. */
let backlog: Obj[] = [];
/** Whether the latest revision is this tab's, and may take in its next save. */
let amend = false;
let timer: number | undefined;
let queue: Promise<unknown> = Promise.resolve();

const isDirty = () => getState().doc !== saved.doc || sent !== null || backlog.length > 0;
const isBehind = () => ["stale", "outdated", "deleted"].includes(getState().saving.state);
export const savedVersion = () => saved.version;
export const currentVersion = () => call<number>("GET", `designer/${page.id}/version`);

function remember(): void {
  const { doc, unparsed } = getState();
  const edits = { version: saved.version, doc: stringify(doc), sent: sent && stringify(sent) };
  const unsaved: Unsaved = { ...(isDirty() && edits), unparsed };
  if (isDirty() || unparsed) sessionStorage.setItem(keyOf(page.id), JSON.stringify(unsaved));
  else sessionStorage.removeItem(keyOf(page.id));
}

/** A reload sets off a save, which may have ended after the server made this page. */
async function refresh(): Promise<void> {
  if ((await currentVersion()) === saved.version) return;
  saved = await callForDocument("GET", PATH);
  setState({ doc: saved.doc });
}

function recall(): void {
  const unsaved: Unsaved | null = JSON.parse(sessionStorage.getItem(keyOf(page.id)) ?? "null");
  if (!unsaved) return;
  const { version, doc, unparsed } = unsaved;
  if (doc && version !== undefined && doc !== stringify(saved.doc)) {
    if (version !== saved.version) saved = { doc: new Map(), version };
    sent = unsaved.sent ? asObj(parse(unsaved.sent)) : null;
    edit(asObj(parse(doc)));
    setState({ saving: { state: "saving" } });
    void flush();
  }
  if (!unparsed) return;
  const base = unparsed.base ?? doc;
  setState({ unparsed: { ...unparsed, base }, view: "yaml" });
}

/** Takes the server's version if its document is one of this tab's, and fails if it is not. */
async function catchUp(): Promise<void> {
  if ((await currentVersion()) !== saved.version) {
    const latest = await callForDocument("GET", PATH);
    const doc = [getState().doc, saved.doc, sent].find((ours) => ours && same(ours, latest.doc));
    if (!doc) throw new Refusal("", 409);
    saved = { doc, version: latest.version };
    amend = false;
  }
  sent = null;
}

async function write(doc: Obj, version: number | null): Promise<void> {
  sent = doc;
  remember();
  try {
    const answer = await call<{ version: number }>("PUT", PATH, { document: doc, version, amend });
    saved = { doc, version: answer.version };
    sent = null;
    amend = true;
  } catch (error) {
    if (!isOutage(error)) sent = null;
    throw error;
  }
}

async function sync(overwrite: boolean): Promise<Saving> {
  if (!overwrite && (sent || isBehind() || !isDirty())) await catchUp();
  let version = overwrite ? null : saved.version;
  while (backlog[0]) {
    try {
      await write(backlog[0], version);
      version = saved.version;
    } catch (error) {
      // The edit that followed may have removed just what the server refuses.
      if (!(error instanceof Refusal && [403, 422].includes(error.status))) throw error;
    }
    backlog.shift();
    amend = false;
  }
  if (isDirty() || version === null) await write(getState().doc, version);
  return { state: isDirty() ? "saving" : "saved" };
}

function troubleOf(error: unknown): Saving {
  const status = error instanceof Refusal ? error.status : 0;
  if (status === 404) return { state: "deleted" };
  if (status === 409) return { state: isDirty() ? "stale" : "outdated" };
  if (!isDirty()) return isBehind() ? getState().saving : { state: "saved" };
  return isOutage(error) ? { state: "offline" } : { state: "refused", reason: messageOf(error) };
}

/** Runs one exchange with the server at a time, since each needs the version of the last. */
function inTurn(task: () => Promise<void>): Promise<void> {
  const done = queue.then(task).finally(remember);
  queue = done.catch(() => undefined);
  return done;
}

/** Saves now, and says whether the server then has what is on the screen. */
export async function flush(overwrite = false): Promise<boolean> {
  if (!page.canEdit) return true;
  clearTimeout(timer);
  await inTurn(async () => setState({ saving: await sync(overwrite).catch(troubleOf) }));
  return getState().saving.state === "saved";
}

/** Gives the present document a revision of its own, whatever the next edit is. */
export function closeRevision(doc = getState().doc): void {
  if (doc === saved.doc) amend = false;
  else if (!backlog.includes(doc)) backlog.push(doc);
}

/** Takes the server's document as an edit, so that undo brings the present one back. */
const adopt = (method: string, path: string) =>
  inTurn(async () => {
    const { doc, version } = await callForDocument(method, path);
    edit(doc);
    saved = { doc: getState().doc, version };
    [sent, backlog, amend] = [null, [], false];
    setState({ saving: { state: "saved" } });
    select(getState().selection);
  });

/** `over` is the workflow's version when its revisions were listed. */
export async function restore(version: number, over: number): Promise<void> {
  if (isDirty()) throw new Error("Your latest edits are not saved, and restoring would lose them.");
  await adopt("POST", `${PATH}/revisions/${version}/restore?over=${over}`);
}

const reporting = (action: () => Promise<void>) => () => action().catch((e) => say(messageOf(e)));

export const keepMine = () => flush(true);

export const takeTheirs = reporting(async () => {
  await adopt("GET", PATH);
  say("Loaded the saved version. Undo brings yours back.");
});

export const saveAsCopy = reporting(async () => {
  const { doc, unparsed } = getState();
  const document = setIn(doc, ["name"], `Copy of ${asText(doc.get("name")) || "a workflow"}`);
  const path = `designer/${page.id}/copy`;
  const { id, url } = await call<{ id: number; url: string }>("POST", path, { document });
  sessionStorage.setItem(keyOf(id), JSON.stringify({ unparsed } satisfies Unsaved));
  [saved.doc, sent, backlog] = [doc, null, []];
  setState({ unparsed: null });
  remember();
  location.assign(url);
});

const partsOf = (doc: Obj) =>
  jobsOf(doc).reduce((count, job) => count + 1 + job.steps.length, inputNames(doc).length);

export async function startSaving(): Promise<void> {
  await refresh();
  recall();
  subscribe((now, before) => {
    if (now.doc === before.doc && now.unparsed === before.unparsed) return;
    if (partsOf(now.doc) < partsOf(before.doc)) closeRevision(before.doc);
    remember();
    if (now.doc === before.doc) return;
    if (now.saving.state === "saved") setState({ saving: { state: "saving" } });
    clearTimeout(timer);
    timer = setTimeout(flush, PAUSE_MS);
  });
  addEventListener("beforeunload", (event) => {
    if (!isDirty() && !getState().unparsed) return;
    void flush();
    event.preventDefault();
  });
  // Back may bring the page out of the browser's memory, as it was when it was left.
  for (const event of ["pageshow", "focus", "visibilitychange"]) addEventListener(event, poll);
  const pollAgain = () => setTimeout(() => poll().finally(pollAgain), POLL_MS);
  pollAgain();
}

async function poll(): Promise<void> {
  const { state } = getState().saving;
  if (state === "offline" || (!document.hidden && state !== "refused")) await flush();
}
