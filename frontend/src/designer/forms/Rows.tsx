// A list of rows that the user adds to, reorders and removes from; and mappings made of it.

import { ArrowUp, Plus, X } from "lucide-react";
import { type ReactNode, useEffect, useRef } from "react";
import { asObj, type Json } from "../model/json";
import type { Problem } from "../state/api";
import { classes } from "../ui/format";
import { IconButton } from "../ui/IconButton";
import { type Follow, useDraft, useFollowing, useSurroundings, type WidgetProps } from "./context";
import { Problems } from "./Problems";

interface RowsProps<T> {
  label: string;
  noun: string;
  rows: T[];
  blank: T;
  layout?: string;
  render: (row: T, change: (row: T) => void, label: string, index: number) => ReactNode;
  above?: (row: T, label: string, index: number) => ReactNode;
  below?: (row: T, index: number) => ReactNode;
  /** More controls beside the button that adds a row. */
  children?: ReactNode;
  onChange: (rows: T[]) => void;
}

export function Rows<T>(props: RowsProps<T>) {
  const { label, noun, rows, blank, layout, render, above, below, children, onChange } = props;
  const list = useRef<HTMLDivElement>(null);
  const added = useRef(false);
  useEffect(() => {
    const last = [...(list.current?.querySelectorAll(".cells") ?? [])].at(-1)?.parentElement;
    if (added.current) last?.querySelector<HTMLElement>("input, select, .cm-content")?.focus();
    added.current = false;
  });
  function add() {
    added.current = true;
    onChange([...rows, blank]);
  }
  const raise = (row: T, index: number) =>
    onChange(rows.toSpliced(index, 1).toSpliced(index - 1, 0, row));
  return (
    <div className="rows" ref={list}>
      {rows.map((row, index) => {
        const name = `${label} ${index + 1}`;
        return (
          <div key={name}>
            {above?.(row, name, index)}
            <div className={classes("cells", layout)}>
              {render(row, (next) => onChange(rows.with(index, next)), name, index)}
              <span className="row-tools">
                {index > 0 && (
                  <IconButton
                    icon={ArrowUp}
                    label={`Move ${name} up`}
                    onClick={() => raise(row, index)}
                  />
                )}
                <IconButton
                  icon={X}
                  label={`Remove ${name}`}
                  onClick={() => onChange(rows.toSpliced(index, 1))}
                />
              </span>
            </div>
            {below?.(row, index)}
          </div>
        );
      })}
      <div className="row">
        <button type="button" className="adder" aria-label={`${label}: add ${noun}`} onClick={add}>
          <Plus /> Add {noun}
        </button>
        {children}
      </div>
    </div>
  );
}

export type Pair = [name: string, value: Json];

const isBlank = ([name, value]: Pair) => name === "" && value === "";

/** Of rows with one name only the first can be stored. */
export function toMapping(pairs: Pair[]): Map<string, Json> | undefined {
  const first = pairs.filter((pair, n) => pairs.findIndex(([name]) => name === pair[0]) === n);
  const kept = first.filter((pair) => !isBlank(pair));
  return kept.length ? new Map(kept) : undefined;
}

export const usePairs = (props: WidgetProps) =>
  useDraft<Pair[]>(props, (value) => [...asObj(value)], toMapping);

interface PairsProps extends WidgetProps {
  noun: string;
  pairs: Pair[];
  layout?: string;
  hint?: string;
  /** By default, the names are those of the step's new columns. */
  follow?: Follow | null;
  above?: RowsProps<Pair>["above"];
  cell: (
    value: Json,
    change: (value: Json) => void,
    label: string,
    problems: Problem[],
  ) => ReactNode;
  children?: ReactNode;
  onPairs: (pairs: Pair[]) => void;
}

/** Rows of a name and a value. Each shows its own problems. */
export function Pairs(props: PairsProps) {
  const { label, noun, pairs, layout, problems, hint = "name", cell, children, onPairs } = props;
  const { followColumn } = useSurroundings();
  const renaming = useFollowing(
    props.follow === undefined ? followColumn : (props.follow ?? undefined),
  );
  const at = (name: string) => problems.filter((problem) => problem.path[0] === name);
  const repeats = (name: string, index: number) =>
    name !== "" && pairs.findIndex(([other]) => other === name) < index;
  return (
    <Rows<Pair>
      {...{ label, noun, layout }}
      above={props.above}
      rows={pairs}
      blank={["", ""]}
      onChange={onPairs}
      render={([name, value], change, row, index) => (
        <>
          <input
            className="name"
            aria-label={`${row}: name`}
            aria-invalid={repeats(name, index)}
            placeholder={hint}
            spellCheck={false}
            value={name}
            onChange={({ target }) => {
              const isTaken = pairs.some(([other], n) => n !== index && other === target.value);
              renaming.typed(name, isTaken ? "" : target.value);
              change([target.value, value]);
            }}
            onBlur={renaming.leave}
          />
          {cell(value, (next) => change([name, next]), row, at(name))}
        </>
      )}
      below={([name], index) =>
        repeats(name, index) ? (
          <p className="error">
            {name} is used above. This row is left out until it has its own name.
          </p>
        ) : (
          <Problems problems={at(name)} />
        )
      }
    >
      {children}
    </Rows>
  );
}
