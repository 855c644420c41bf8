import {
  ArrowDown,
  ArrowUp,
  ChevronFirst,
  ChevronLast,
  ChevronLeft,
  ChevronRight,
} from "lucide-react";
import { useState } from "react";
import { address, useAnswer } from "./api";
import { digits, isNumeric } from "./format";
import type { Column, Output } from "./state";

const PAGE_SIZES = [10, 50, 200];
const ROW_HEIGHT = 30;

/** Held free until the first page has loaded, so that nothing jumps. */
export const firstPageHeight = ({ rows }: Output) => Math.min(rows, 10) * ROW_HEIGHT;

interface View {
  offset: number;
  limit: number;
  sort?: string;
  descending?: boolean;
}

export function Rows({ path, output }: { path: string; output: Output }) {
  const [view, setView] = useState<View>({ offset: 0, limit: 10 });
  const { data, error, loading } = useAnswer<{ rows: (string | null)[][] }>(
    address(path, { ...view }),
  );
  // A column goes from ascending to descending, and then back to the files' order.
  const sortBy = ({ name }: Column) => {
    const order = view.sort !== name ? { sort: name } : { sort: name, descending: true };
    setView({
      offset: 0,
      limit: view.limit,
      ...(view.sort === name && view.descending ? {} : order),
    });
  };
  const align = output.columns.map((column) => (isNumeric(column.type) ? "number" : undefined));

  return (
    <div className="output-rows">
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: keyboard users must be able to scroll */}
      <section className="table-wrap" tabIndex={0} aria-label={`Rows of ${output.name}`}>
        <table className={output.rejects ? "table data wrapped" : "table data"} aria-busy={loading}>
          <thead>
            <tr>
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
                {output.columns.map(({ name }, index) => (
                  <Cell key={name} value={row[index] ?? null} className={align[index]} />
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
        {output.rows === 0 && <p className="card-body muted">No rows.</p>}
        {error && (
          <p className="notice error" role="alert">
            {error}
          </p>
        )}
      </section>
      {output.rows > 10 && (
        <Pager view={view} rows={output.rows} sorting={loading && !!view.sort} onChange={setView} />
      )}
    </div>
  );
}

function Cell({ value, className }: { value: string | null; className?: string }) {
  return (
    <td className={className} title={value && value.length > 40 ? value : undefined}>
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
