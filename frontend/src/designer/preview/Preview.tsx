import { Play } from "lucide-react";
import { useState } from "react";
import { asSentence } from "../forms/Problems";
import { findJob } from "../model/workflow";
import { problemsOf, showPreview, subjectOf } from "../state/checking";
import { runToHere } from "../state/exact";
import { page } from "../state/page";
import { useDesigner } from "../state/store";
import { classes } from "../ui/format";
import { Table } from "./Table";

/** Says whether the rows are all there are, and offers a run where they aren't. */
export function Exactness() {
  const exact = useDesigner((state) => state.exact);
  const leaving = useDesigner((state) => state.preview?.answer.out);
  const canRun = useDesigner(
    (state) => findJob(state.doc, subjectOf(state)?.job ?? "")?.loop === null,
  );
  if (exact) {
    const progress = `Running… ${Math.floor(100 * exact.progress)}%`;
    return (
      <span className="exactness">
        {exact.table ? "Exact rows, from a run" : !exact.error && progress}
        {exact.url && <a href={exact.url}>Open the run</a>}
      </span>
    );
  }
  if (!leaving?.sampled) return leaving && <span className="exactness">From all the rows</span>;
  return (
    <span className="exactness">
      A sample: a run's figures will differ
      {page.canEdit && canRun && (
        <button type="button" className="adder" onClick={runToHere}>
          <Play /> Run to here
        </button>
      )}
    </span>
  );
}

function RunCode() {
  const [running, setRunning] = useState(false);
  async function run() {
    setRunning(true);
    await showPreview(true);
    setRunning(false);
  }
  return (
    <div className="hint">
      <p>These rows come from code, which runs only when you ask.</p>
      {page.canEdit && (
        <button type="button" className="button small" disabled={running} onClick={run}>
          <Play /> {running ? "Running…" : "Run the code on the sample"}
        </button>
      )}
    </div>
  );
}

export function Preview() {
  const selection = useDesigner((state) => state.selection);
  const preview = useDesigner((state) => state.preview);
  const isDraft = useDesigner((state) => problemsOf(state).length > 0);
  const exact = useDesigner((state) => state.exact);
  const name = useDesigner((state) => subjectOf(state)?.job);
  if (name === undefined) {
    return (
      <p className="hint">Select a step to see a sample of the rows that enter and leave it.</p>
    );
  }
  if (!preview) return <p className="hint waiting">Reading a sample…</p>;
  const { in: entering, needs_code, printed } = preview.answer;
  const leaving = exact?.table ?? preview.answer.out;
  const error = exact?.error ?? preview.answer.error;
  const notes = exact?.table ? [] : (preview.answer.notes ?? []);
  const isStep = selection.kind === "job" && selection.step !== null;
  return (
    <div
      className={classes("preview", !preview.current && "outdated")}
      aria-busy={!preview.current}
    >
      <div className="samples">
        {isStep && entering && <Table side="in" title="Rows in" table={entering} />}
        {error ? (
          <p
            className={classes("hint", !isDraft && "failure", error.includes("\n") && "output")}
            // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls by keyboard
            tabIndex={0}
          >
            {asSentence(error)}
          </p>
        ) : needs_code ? (
          <RunCode />
        ) : !leaving ? (
          <p className="hint">
            The rows that leave show here once the step's settings are complete.
          </p>
        ) : (
          <Table
            side="out"
            title={isStep ? "Rows out" : `Rows of ${name}`}
            table={leaving}
            before={isStep ? entering?.columns : undefined}
          />
        )}
      </div>
      {printed && (
        // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls by keyboard
        <section className="printed" aria-label="What the code printed" tabIndex={0}>
          <p className="output">{printed}</p>
        </section>
      )}
      {notes.length > 0 && (
        <p className="notes truncate" title={notes.join(" ")}>
          {notes.join(" ")}
        </p>
      )}
    </div>
  );
}
