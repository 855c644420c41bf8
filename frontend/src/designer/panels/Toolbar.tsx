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
import { page } from "../state/page";
import { flush, keepMine, saveAsCopy, takeTheirs } from "../state/saving";
import {
  redo,
  type State,
  say,
  select,
  setState,
  undo,
  useDesigner,
  WORKFLOW,
} from "../state/store";
import { IconButton } from "../ui/IconButton";
import { runAsShown } from "./shortcuts";

const STATUS = {
  saved: "Saved",
  saving: "Saving…",
  offline: "Not saved",
  stale: "Not saved",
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
  if ((await flush()) || !download) location.assign(href);
  else say("The latest edits are not saved, so they can't be exported. The YAML view has them.");
}

function RunButton() {
  const [busy, setBusy] = useState(false);
  async function run() {
    setBusy(true);
    await runAsShown();
    setBusy(false);
  }
  return (
    <button
      type="button"
      className="button primary"
      title="Run (Ctrl+Enter)"
      disabled={busy}
      onClick={run}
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

/** Why the edits aren't saved, and what can be done about it. */
export function SaveTrouble() {
  const saving = useDesigner((state) => state.saving);
  const leftBehind = useDesigner(
    ({ view, unparsed }) => view !== "yaml" && Boolean(unparsed?.error),
  );
  const action = (text: string, onClick: () => unknown) => (
    <button type="button" className="button small" onClick={onClick}>
      {text}
    </button>
  );
  if (leftBehind) {
    return (
      <div className="trouble notice warning row" role="alert">
        <span className="grow">
          Your last YAML edits have an error, so the canvas is without them.
        </span>
        {action("Back to the YAML", () => setState({ view: "yaml" }))}
        {action("Discard them", () => setState({ unparsed: null }))}
      </div>
    );
  }
  if (saving.state === "saved" || saving.state === "saving") return null;
  return (
    <div className="trouble notice warning row" role="alert">
      <span className="grow">
        {saving.state === "stale" &&
          "This workflow was changed in another tab, or by someone else."}
        {saving.state === "offline" &&
          "The server can't be reached. Saving is tried again shortly."}
        {saving.state === "refused" && saving.reason} Your edits are kept in this tab.
      </span>
      {saving.state === "stale" && action("Save mine as a copy", saveAsCopy)}
      {saving.state === "stale" && action("Save mine over it", keepMine)}
      {saving.state === "refused" && action("Try again", flush)}
      {saving.state !== "offline" && action("Load the saved version", takeTheirs)}
    </div>
  );
}
