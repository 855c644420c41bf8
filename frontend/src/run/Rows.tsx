import {
  ArrowDown,
  ArrowUp,
  ChevronFirst,
  ChevronLast,
  ChevronLeft,
  ChevronRight,
} from "lucide-react";
import { type SubmitEvent, useState } from "react";
import { address, useAnswer } from "./api";
import { digits, isNumeric } from "./format";
import type { Column, Output } from "./state";
import { mayTrace, TraceRow } from "./Tracing";

const PAGE_SIZES = [10, 50, 200];
const ROW_HEIGHT = 30;

/** Held free until the first page has loaded, so that nothing jumps. */
export const firstPageHeight = ({ rows }: Output) => Math.min(rows, 10) * ROW_HEIGHT;

interface View {
  offset: number;
  limit: number;
  sort?: string;
  descending?: boolean;
  /** Only the rows in which this column has the value, or is null. */
  column?: string;
  value?: string;
}

interface Page {
  rows: (string | null)[][];
  numbers: number[];
  count: number;
}

export function Rows({ run, path, output }: { run: number; path: string; output: Output }) {
  const [view, setView] = useState<View>({ offset: 0, limit: 10 });
  const { data, error, loading } = useAnswer<Page>(address(path, { ...view }));
  // A column goes from ascending to descending, and then back to the files' order.
  const sortBy = ({ name }: Column) => {
    const order = view.sort !== name ? { sort: name } : { sort: name, descending: true };
    setView({
      offset: 0,
      limit: view.limit,
      column: view.column,
      value: view.value,
      ...(view.sort === name && view.descending ? {} : order),
    });
  };
  const filter = (column?: string, value?: string) =>
    setView({ ...view, offset: 0, column, value });
  const count = view.column ? (data?.count ?? 0) : output.rows;
  const traced = mayTrace() && !output.rejects;
  const align = output.columns.map((column) => (isNumeric(column.type) ? "number" : undefined));

  return (
    <div className="output-rows">
      {(output.rows > 10 || view.column) && (
        <Filter key={`${view.column} ${view.value}`} {...{ output, view }} onFilter={filter} />
      )}
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: keyboard users must be able to scroll */}
      <section className="table-wrap" tabIndex={0} aria-label={`Rows of ${output.name}`}>
        <table className={output.rejects ? "table data wrapped" : "table data"} aria-busy={loading}>
          <thead>
            <tr>
              {traced && (
                <th className="trace">
                  <span className="visually-hidden">Trace</span>
                </th>
              )}
              {output.columns.map((column, index) => {
                const sorted = view.sort === column.name;
                const direction = view.descending ? "descending" : "ascending";
                const Arrow = view.descending ? ArrowDown : ArrowUp;
                return (
                  <th
                    key={column.name}
                    className={align[index]}
                    aria-sort={sorted ? direction : undefined}
                  >
                    <button type="button" onClick={() => sortBy(column)}>
                      {column.name} <span className="type">{column.type}</span>
                      {sorted && <Arrow size={12} />}
                    </button>
                  </th>
                );
              })}
            </tr>
          </thead>
          <tbody>
            {data?.rows.map((row, at) => (
              <tr key={at}>
                {traced && (
                  <th scope="row" className="trace">
                    <TraceRow run={run} output={output.name} row={data.numbers[at]} />
                  </th>
                )}
                {output.columns.map(({ name }, index) => (
                  <Cell
                    key={name}
                    value={row[index] ?? null}
                    className={align[index]}
                    onPick={() => filter(name, row[index] ?? undefined)}
                  />
                ))}
              </tr>
            ))}
          </tbody>
        </table>
        {output.rows > 0 && !data && !error && (
          <p className="card-body muted" style={{ height: firstPageHeight(output) }}>
            Reading rows…
          </p>
        )}
        {count === 0 && !loading && <p className="card-body muted">No rows.</p>}
        {error && (
          <p className="notice error" role="alert">
            {error}
          </p>
        )}
      </section>
      {count > 10 && (
        <Pager view={view} rows={count} sorting={loading && !!view.sort} onChange={setView} />
      )}
    </div>
  );
}

function Filter(props: {
  output: Output;
  view: View;
  onFilter(column?: string, value?: string): void;
}) {
  const { output, view, onFilter } = props;
  const submit = (event: SubmitEvent<HTMLFormElement>) => {
    event.preventDefault();
    const form = new FormData(event.target);
    onFilter(String(form.get("column")), String(form.get("value")) || undefined);
  };
  return (
    <form className="row-filter" onSubmit={submit} title="Or double-click a value">
      <select name="column" aria-label="Column to filter" defaultValue={view.column}>
        {output.columns.map(({ name }) => (
          <option key={name}>{name}</option>
        ))}
      </select>
      <span className="muted">is</span>
      <input
        name="value"
        aria-label="Value"
        placeholder={view.column ? "null" : "a value"}
        defaultValue={view.value}
      />
      <button type="submit" className="button small quiet">
        Filter
      </button>
      {view.column && (
        <button type="button" className="button small" onClick={() => onFilter()}>
          Show all {digits(output.rows)} rows
        </button>
      )}
    </form>
  );
}

function Cell(props: { value: string | null; className?: string; onPick(): void }) {
  const { value, className } = props;
  return (
    <td
      onDoubleClick={props.onPick}
      className={className}
      title={value && value.length > 40 ? value : undefined}
    >
      {value ?? <span className="null">null</span>}
    </td>
  );
}

function Pager(props: { view: View; rows: number; sorting: boolean; onChange(view: View): void }) {
  const { view, rows, onChange } = props;
  const last = Math.floor((rows - 1) / view.limit) * view.limit;
  const moves = [
    ["First page", ChevronFirst, 0],
    ["Previous page", ChevronLeft, Math.max(0, view.offset - view.limit)],
    ["Next page", ChevronRight, Math.min(last, view.offset + view.limit)],
    ["Last page", ChevronLast, last],
  ] as const;
  return (
    <div className="pager">
      <select
        aria-label="Rows a page"
        value={view.limit}
        onChange={({ target }) => {
          const limit = Number(target.value);
          onChange({ ...view, limit, offset: view.offset - (view.offset % limit) });
        }}
      >
        {PAGE_SIZES.map((each) => (
          <option key={each} value={each}>
            {each} a page
          </option>
        ))}
      </select>
      <span className="grow muted sorting">{props.sorting && `Sorting ${digits(rows)} rows…`}</span>
      <span className="muted">
        {digits(view.offset + 1)}–{digits(Math.min(rows, view.offset + view.limit))} of{" "}
        {digits(rows)}
      </span>
      {moves.map(([label, Icon, offset]) => (
        <button
          key={label}
          type="button"
          className="button small quiet"
          aria-label={label}
          disabled={offset === view.offset}
          onClick={() => onChange({ ...view, offset })}
        >
          <Icon size={15} />
        </button>
      ))}
    </div>
  );
}
