import {
  CalendarClock,
  Check,
  Download,
  History,
  Keyboard,
  ListChecks,
  Play,
  Redo2,
  Undo2,
} from "lucide-react";
import { type MouseEvent, useEffect, useState } from "react";
import { asText } from "../model/json";
import { run } from "../state/commands";
import { page } from "../state/page";
import { flush, keepMine, saveAsCopy, takeTheirs } from "../state/saving";
import {
  getState,
  redo,
  type State,
  say,
  select,
  setState,
  undo,
  useDesigner,
  WORKFLOW,
} from "../state/store";
import { applyYaml, discardYaml } from "../state/yaml";
import { Action } from "../ui/Action";
import { IconButton } from "../ui/IconButton";

const STATUS = {
  saved: "Saved",
  saving: "Saving…",
  offline: "Not saved",
  stale: "Not saved",
  outdated: "Out of date",
  deleted: "Not saved",
  refused: "Not saved",
};

function Status() {
  const state = useDesigner(({ saving, unparsed }) => {
    if (saving.state !== "saved" || !unparsed) return saving.state;
    return unparsed.error ? "refused" : "saving";
  });
  if (!page.canEdit) return <span className="badge">View only</span>;
  return (
    <span className={`status ${state}`} role="status" aria-label="Save status">
      {state === "saved" && <Check />} {STATUS[state]}
    </span>
  );
}

/** Follows a link only once the server has what is on the screen. */
async function afterSaving(event: MouseEvent<HTMLAnchorElement>) {
  if (event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  const { href, download } = event.currentTarget;
  await applyYaml();
  if (((await flush()) && !getState().unparsed) || !download) location.assign(href);
  else say("What you see is not the saved version, so it can't be exported. The YAML view has it.");
}

function RunButton() {
  const [busy, setBusy] = useState(false);
  async function start() {
    setBusy(true);
    await run();
    setBusy(false);
  }
  return (
    <button
      type="button"
      className="button primary"
      title="Run (Ctrl+Enter)"
      disabled={busy}
      onClick={start}
    >
      <Play /> Run
    </button>
  );
}

export function Toolbar() {
  const name = useDesigner(({ doc }) => asText(doc.get("name")) || "Untitled workflow");
  const canUndo = useDesigner((state) => state.past.length > 0);
  const canRedo = useDesigner((state) => state.future.length > 0);
  const view = useDesigner((state) => state.view);
  useEffect(() => {
    document.title = `${name} · mrweb`;
  }, [name]);
  const viewButton = (value: State["view"], text: string) => (
    <button type="button" aria-pressed={view === value} onClick={() => setState({ view: value })}>
      {text}
    </button>
  );
  const link = { className: "button quiet", onClick: afterSaving };
  return (
    <div className="top">
      <h1>
        <button
          type="button"
          title="Name, description and parameters"
          onClick={() => select(WORKFLOW, true)}
        >
          {name}
        </button>
      </h1>
      <Status />
      <span className="spacer" />
      {page.canEdit && (
        <>
          <IconButton icon={Undo2} label="Undo" keys="Ctrl+Z" disabled={!canUndo} onClick={undo} />
          <IconButton
            icon={Redo2}
            label="Redo"
            keys="Ctrl+Shift+Z"
            disabled={!canRedo}
            onClick={redo}
          />
        </>
      )}
      <IconButton
        icon={Keyboard}
        label="Keyboard shortcuts"
        keys="?"
        onClick={() => setState({ dialog: "keys" })}
      />
      <div className="segments">
        {viewButton("canvas", "Canvas")}
        {viewButton("yaml", "YAML")}
      </div>
      <button
        type="button"
        className="button quiet"
        onClick={() => setState({ dialog: "history" })}
      >
        <History /> Revisions
      </button>
      <a {...link} href={`${page.urls.api}workflows/${page.id}/export`} download="workflow.yaml">
        <Download /> Export
      </a>
      {page.canEdit && (
        <a {...link} href={page.urls.schedule}>
          <CalendarClock /> Schedule
        </a>
      )}
      <a {...link} href={page.urls.runs}>
        <ListChecks /> Past runs
      </a>
      {page.canEdit && <RunButton />}
    </div>
  );
}

const CHANGED = "This workflow was changed in another tab, or by someone else.";
const KEPT = "Your edits are kept in this tab.";
const TROUBLE = {
  stale: `${CHANGED} ${KEPT}`,
  outdated: `${CHANGED} You see an earlier version.`,
  deleted: "This workflow was deleted. It is kept in this tab until you leave.",
  offline: `The server can't be reached. Saving is tried again shortly. ${KEPT}`,
};

/** Why the edits aren't saved, and what can be done about it. */
export function SaveTrouble() {
  const saving = useDesigner((state) => state.saving);
  const leftBehind = useDesigner(
    ({ view, unparsed }) => view !== "yaml" && Boolean(unparsed?.error),
  );
  const signedOut = useDesigner((state) => state.signedOut);
  const { state } = saving;
  const isOvertaken = state === "stale" || state === "outdated";
  return (
    <>
      {signedOut && (
        <div className="trouble notice warning row" role="alert">
          <span className="grow">Your sign-in has expired. {KEPT}</span>
          <a className="button small" href={page.urls.workflows} target="_blank" rel="noreferrer">
            Sign in, in a new tab
          </a>
        </div>
      )}
      {!signedOut && state !== "saved" && state !== "saving" && (
        <div className="trouble notice warning row" role="alert">
          <span className="grow">
            {state === "refused" ? `${saving.reason} ${KEPT}` : TROUBLE[state]}
          </span>
          {(isOvertaken || state === "deleted") && (
            <Action onClick={saveAsCopy}>Save mine as a copy</Action>
          )}
          {isOvertaken && <Action onClick={keepMine}>Save mine over it</Action>}
          {state === "refused" && <Action onClick={flush}>Try again</Action>}
          {(isOvertaken || state === "refused") && (
            <Action onClick={takeTheirs}>Load the saved version</Action>
          )}
        </div>
      )}
      {leftBehind && (
        <div className="trouble notice warning row" role="alert">
          <span className="grow">
            Your last YAML edits are not saved, and the canvas is without them.
          </span>
          <Action onClick={() => setState({ view: "yaml" })}>Back to the YAML</Action>
          <Action onClick={discardYaml}>Discard them</Action>
        </div>
      )}
    </>
  );
}
