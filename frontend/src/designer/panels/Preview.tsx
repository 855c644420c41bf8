import { Play } from "lucide-react";
import { memo, useLayoutEffect, useRef, useState } from "react";
import { asSentence } from "../forms/Problems";
import type { Column, Table } from "../state/api";
import { problemsOf, showPreview } from "../state/checking";
import { page } from "../state/page";
import { useDesigner } from "../state/store";
import { classes, count } from "../ui/format";

const NUMERIC = /^(u?(tiny|small|big|huge)int|u?integer|double|float|decimal\([\d, ]*\))$/i;
const SHOWN_CELLS = 3000;

interface RowsProps {
  title: string;
  table: Table;
  /** The columns that were there before; the others are marked as new. */
  before?: Column[];
}

/** What a step adds comes last, which in a wide table is out of sight. */
function useFirstNewInView(name: string | undefined) {
  const scroller = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    const wrap = scroller.current;
    if (!wrap) return;
    const added = name ? [...wrap.querySelectorAll<HTMLElement>("th.new")] : [];
    const [first, last] = [added[0], added.at(-1)];
    const end = last ? last.offsetLeft + last.offsetWidth : 0;
    wrap.scrollLeft = Math.min(first?.offsetLeft ?? 0, end - wrap.clientWidth);
  }, [name]);
  return scroller;
}

const Rows = memo(({ title, table: { columns, rows, count: total }, before }: RowsProps) => {
  const isNew = ({ name, type }: Column) =>
    before && !before.some((old) => old.name === name && old.type === type);
  const kinds = columns.map(({ type }) => (NUMERIC.test(type) ? "number" : undefined));
  const shown = rows.slice(0, Math.max(10, SHOWN_CELLS / columns.length));
  const scroller = useFirstNewInView(columns.find(isNew)?.name);
  return (
    <section className="sample" aria-label={title}>
      <h3>
        {title}{" "}
        <span>
          {count(total, "row")} · {count(columns.length, "column")}
          {shown.length < total && ` · first ${shown.length} shown`}
        </span>
      </h3>
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls by keyboard */}
      <div ref={scroller} className="table-wrap" tabIndex={0}>
        <table className="table data">
          <thead>
            <tr>
              {columns.map((column, n) => (
                <th key={column.name} className={classes(kinds[n], isNew(column) && "new")}>
                  {column.name} <span className="type">{column.type}</span>
                </th>
              ))}
            </tr>
          </thead>
          <tbody>
            {[...shown.entries()].map(([line, row]) => (
              <tr key={line}>
                {[...row.entries()].map(([n, cell]) => (
                  <td key={n} className={classes(kinds[n], cell === null && "null")}>
                    {cell ?? "null"}
                  </td>
                ))}
              </tr>
            ))}
          </tbody>
        </table>
        {!rows.length && <p className="muted small no-rows">No rows of the sample get here.</p>}
      </div>
    </section>
  );
});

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
  if (selection.kind !== "job" && selection.kind !== "input") {
    return (
      <p className="hint">Select a step to see a sample of the rows that enter and leave it.</p>
    );
  }
  if (!preview) return <p className="hint waiting">Reading a sample…</p>;
  const { in: entering, out: leaving, error, notes = [], needs_code } = preview.answer;
  const isStep = selection.kind === "job" && selection.step !== null;
  const name = selection.kind === "job" ? selection.job : selection.name;
  return (
    <div
      className={classes("preview", !preview.current && "outdated")}
      aria-busy={!preview.current}
    >
      <div className="samples">
        {isStep && entering && <Rows title="Rows in" table={entering} />}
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
          <Rows
            title={isStep ? "Rows out" : `Rows of ${name}`}
            table={leaving}
            before={isStep ? entering?.columns : undefined}
          />
        )}
      </div>
      {notes.length > 0 && (
        <p className="notes truncate" title={notes.join(" ")}>
          {notes.join(" ")}
        </p>
      )}
    </div>
  );
}
