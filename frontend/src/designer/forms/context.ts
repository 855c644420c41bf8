import { createContext, useContext, useState } from "react";
import type { Schema } from "../model/catalog";
import { type Json, type Obj, same } from "../model/json";
import type { Job } from "../model/workflow";
import type { Column, Problem } from "../state/api";

export interface WidgetProps {
  label: string;
  schema: Schema;
  value: Json | undefined;
  /** The step's example for this setting, shown as a placeholder. */
  example?: Json;
  /** With paths that start below this setting. */
  problems: Problem[];
  /** `undefined` leaves the setting out. */
  onChange: (value: Json | undefined) => void;
}

/** What a widget may know of the step that it is in. */
export interface Surroundings {
  job?: Job;
  step?: number;
  /** Null while an earlier step is broken. */
  columns: Column[] | null;
  /** Another setting's value, or its default. */
  setting: (key: string) => Json | undefined;
  change: (settings: Obj) => void;
}

export const SurroundingsContext = createContext<Surroundings>({
  columns: null,
  setting: () => undefined,
  change: () => undefined,
});

export const useSurroundings = () => useContext(SurroundingsContext);

/**
 * What is being typed, which the document may hold only in part, such as a row without a name.
 * It starts again from the document when that changes by other means, such as undo.
 */
export function useDraft<T>(
  { value, onChange }: Pick<WidgetProps, "value" | "onChange">,
  read: (value: Json | undefined) => T,
  write: (draft: T) => Json | undefined,
) {
  const [state, setState] = useState(() => ({ draft: read(value), value }));
  const draft = same(state.value, value) ? state.draft : read(value);
  function change(next: T) {
    const written = write(next);
    setState({ draft: next, value: written });
    onChange(written);
  }
  return [draft, change] as const;
}

export const typeOf = (column: Column) => column.type.toLowerCase();

export const asSql = (column: string) =>
  /^[A-Za-z_]\w*$/.test(column) ? column : `"${column.replaceAll('"', '""')}"`;
