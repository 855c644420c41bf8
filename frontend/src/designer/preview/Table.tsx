// Rows whose headers and cells open menus. The arrow keys move among the cells.

import { ChevronDown } from "lucide-react";
import { type KeyboardEvent, memo, useLayoutEffect, useRef, useState } from "react";
import { kindOf } from "../model/phrases";
import type { Column, Table as Shown } from "../state/api";
import { page } from "../state/page";
import type { Side } from "../state/pointing";
import { classes, count } from "../ui/format";
import { CellMenu, ColumnMenu } from "./menus";
import { Glance } from "./Profile";

const SHOWN_CELLS = 3000;
const MOVES: Record<string, [number, number]> = {
  ArrowUp: [-1, 0],
  ArrowDown: [1, 0],
  ArrowLeft: [0, -1],
  ArrowRight: [0, 1],
};

interface Props {
  title: string;
  side: Side;
  table: Shown;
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

const cellOf = (target: EventTarget) => (target as Element).closest<HTMLTableCellElement>("td, th");
const lineOf = (cell: Element) => (cell.parentElement as HTMLTableRowElement).rowIndex;

export const Table = memo(({ title, side, table, before }: Props) => {
  const { columns, rows, count: total, profiles, sampled } = table;
  const [menu, setMenu] = useState<{
    anchor: DOMRect;
    table: Shown;
    column: number;
    row: number;
  } | null>(null);
  const isNew = ({ name, type }: Column) =>
    before && !before.some((old) => old.name === name && old.type === type);
  const kinds = columns.map(({ type }) => kindOf(type) === "number" && "number");
  const shown = rows.slice(0, Math.max(10, SHOWN_CELLS / columns.length));
  const scroller = useFirstNewInView(columns.find(isNew)?.name);

  function open(target: EventTarget) {
    const cell = cellOf(target);
    // Dragging over text selects it, to be copied.
    if (!cell || !page.canEdit || (cell.matches("td") && getSelection()?.type === "Range")) return;
    setMenu({
      anchor: cell.getBoundingClientRect(),
      table,
      column: cell.cellIndex,
      row: lineOf(cell) - 1,
    });
  }
  function press(event: KeyboardEvent) {
    const [cell, move] = [cellOf(event.target), MOVES[event.key]];
    if (cell?.matches("td") && event.key === "Enter") open(cell);
    else if (move && page.canEdit) {
      const [line, column] = cell ? [lineOf(cell) + move[0], cell.cellIndex + move[1]] : [0, 0];
      const next = scroller.current?.querySelector("table")?.rows[line]?.cells[column];
      (next?.querySelector("button") ?? next)?.focus();
    } else return;
    event.preventDefault();
  }
  const shared = menu && { ...menu, side, onClose: () => setMenu(null) };

  return (
    <section className={`sample ${side}`} aria-label={title}>
      <h3>
        {title}{" "}
        <span>
          {count(total, "row")}
          {sampled && " in the sample"} · {count(columns.length, "column")}
          {shown.length < total && ` · first ${shown.length} shown`}
        </span>
      </h3>
      {/* biome-ignore lint/a11y/noStaticElementInteractions: it hears its cells */}
      <div
        ref={scroller}
        className="table-wrap"
        // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls by keyboard
        tabIndex={0}
        onKeyDown={press}
        onClick={(event) => open(event.target)}
      >
        <table className={classes("table data", page.canEdit && "pointable")}>
          <thead>
            <tr>
              {columns.map((column, n) => (
                <th key={column.name} className={classes(kinds[n], isNew(column) && "new")}>
                  <button
                    type="button"
                    aria-label={`Column ${column.name}`}
                    aria-haspopup="dialog"
                    tabIndex={-1}
                    disabled={!page.canEdit}
                  >
                    {column.name} <span className="type">{column.type}</span>
                    {page.canEdit && <ChevronDown />}
                  </button>
                  {profiles?.[n] && <Glance profile={profiles[n]} />}
                </th>
              ))}
            </tr>
          </thead>
          <tbody>
            {[...shown.entries()].map(([line, row]) => (
              <tr key={line}>
                {[...row.entries()].map(([n, cell]) => (
                  <td key={n} tabIndex={-1} className={classes(kinds[n], cell === null && "null")}>
                    {cell ?? "null"}
                  </td>
                ))}
              </tr>
            ))}
          </tbody>
        </table>
        {!rows.length && (
          <p className="muted small no-rows">No rows {sampled && "of the sample "}get here.</p>
        )}
      </div>
      {shared && (shared.row < 0 ? <ColumnMenu {...shared} /> : <CellMenu {...shared} />)}
    </section>
  );
});
