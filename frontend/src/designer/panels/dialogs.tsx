import { Play } from "lucide-react";
import { type SubmitEvent, useEffect, useState } from "react";
import { ChainDialog } from "../chains/SaveAsChain";
import { Editor, Locked } from "../forms/Editor";
import { kindOfValue } from "../forms/lists";
import { asObj, asText } from "../model/json";
import { toYaml } from "../model/yaml";
import { call, callForDocument, messageOf } from "../state/api";
import { addOutputsAndRun, lackingOutputs, run, submitRun } from "../state/commands";
import { page } from "../state/page";
import { currentVersion, flush, restore } from "../state/saving";
import { say, useDesigner } from "../state/store";
import { closeDialog, Dialog } from "../ui/Dialog";
import { SHORTCUTS } from "./shortcuts";

function RunDialog() {
  const params = [...asObj(useDesigner((state) => state.doc).get("params"))];
  const [{ busy, error }, setOutcome] = useState({ busy: false, error: "" });
  function submit(event: SubmitEvent<HTMLFormElement>) {
    event.preventDefault();
    const typed = new FormData(event.currentTarget);
    const changed = params.filter(([name, usual]) => typed.get(`$${name}`) !== asText(usual));
    setOutcome({ busy: true, error: "" });
    submitRun(
      Object.fromEntries(changed.map(([name]) => [name, `${typed.get(`$${name}`)}`])),
    ).catch((failure) => setOutcome({ busy: false, error: messageOf(failure) }));
  }
  return (
    <Dialog title="Run with these parameters">
      <form className="stack" onSubmit={submit}>
        {params.map(([name, usual]) => {
          const kind = kindOfValue(usual);
          const field = { id: `param-${name}`, name: `$${name}`, defaultValue: asText(usual) };
          return (
            <div className="field" key={name}>
              <div>
                <label className="label" htmlFor={field.id}>
                  {name}
                </label>{" "}
                <span className="type">{kind}</span>
              </div>
              {kind === "boolean" ? (
                <select {...field}>
                  <option>true</option>
                  <option>false</option>
                </select>
              ) : (
                <input {...field} type={kind === "date" ? "date" : "text"} autoComplete="off" />
              )}
            </div>
          );
        })}
        {error && (
          <p className="notice error" role="alert">
            {error}
          </p>
        )}
        <div className="row end">
          <button type="button" className="button" onClick={closeDialog}>
            Cancel
          </button>
          <button type="submit" className="button primary" disabled={busy}>
            <Play /> Start the run
          </button>
        </div>
      </form>
    </Dialog>
  );
}

function OutputsDialog() {
  const names = lackingOutputs().map((job) => job.name);
  const closing = (action: () => Promise<void>) => () => {
    closeDialog();
    void action();
  };
  return (
    <Dialog title="Add an output?">
      <div className="stack">
        <p>
          Nothing writes the rows of <strong>{names.join(", ")}</strong>, so the run would not show
          them.
        </p>
        <div className="row end">
          <button type="button" className="button" onClick={closing(() => run(false))}>
            Run without
          </button>
          <button
            type="button"
            className="button primary"
            data-first
            onClick={closing(addOutputsAndRun)}
          >
            <Play /> Add {names.length > 1 ? "outputs" : "an output"} and run
          </button>
        </div>
      </div>
    </Dialog>
  );
}

interface Revision {
  version: number;
  author: string | null;
  note: string;
  changes: string;
  saved_at: string;
}

const when = (time: string) =>
  new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });

const complain = (error: unknown) => say(messageOf(error));

function HistoryDialog() {
  const [revisions, setRevisions] = useState<Revision[]>([]);
  const [shown, setShown] = useState<{ version: number; text: string } | null>(null);
  const [current, setCurrent] = useState(0);
  const [error, setError] = useState("");
  const path = `workflows/${page.id}/revisions`;

  useEffect(() => {
    async function load() {
      await flush();
      setCurrent(await currentVersion());
      const { items } = await call<{ items: Revision[] }>("GET", `${path}?limit=1000`);
      setRevisions(items);
      if (items[0]) setShown(await textOf(items[0].version));
    }
    load().catch(complain);
  }, [path]);

  async function bringBack(version: number) {
    await restore(version, current);
    closeDialog();
    say(`Restored version ${version}. Undo takes it back.`);
  }

  return (
    <Dialog title="Revisions" className="history">
      <ol>
        {revisions.map(({ version, author, note, changes, saved_at }) => (
          <li key={version}>
            <button
              type="button"
              aria-current={version === shown?.version}
              onClick={() => textOf(version).then(setShown, complain)}
            >
              <strong>{note || changes || "Saved"}</strong>
              <small>
                Version {version} · {when(saved_at)}
                {author && ` · ${author}`}
              </small>
            </button>
          </li>
        ))}
      </ol>
      <Locked value={true}>
        <Editor
          language="yaml"
          label="The revision as YAML"
          value={shown?.text ?? ""}
          onChange={say}
        />
      </Locked>
      <div className="row end">
        <span className={error ? "grow error" : "grow muted"}>
          {error || "Restoring makes a new revision, so nothing is lost."}
        </span>
        {page.canEdit && shown && (
          <button
            type="button"
            className="button primary"
            disabled={shown.version === current}
            onClick={() =>
              bringBack(shown.version).catch((failure) => setError(messageOf(failure)))
            }
          >
            Restore version {shown.version}
          </button>
        )}
      </div>
    </Dialog>
  );
}

async function textOf(version: number) {
  const { doc } = await callForDocument("GET", `workflows/${page.id}/revisions/${version}`);
  return { version, text: toYaml(doc) };
}

function KeysDialog() {
  return (
    <Dialog title="Keyboard shortcuts">
      <dl className="facts">
        {SHORTCUTS.flatMap(([keys, meaning]) => [
          <dt key={keys}>
            <kbd>{keys}</kbd>
          </dt>,
          <dd key={meaning}>{meaning}</dd>,
        ])}
      </dl>
    </Dialog>
  );
}

const DIALOGS = {
  run: RunDialog,
  outputs: OutputsDialog,
  history: HistoryDialog,
  keys: KeysDialog,
  chain: ChainDialog,
};

export function Dialogs() {
  const name = useDesigner((state) => state.dialog);
  const Open = name && DIALOGS[name];
  return Open && <Open />;
}
