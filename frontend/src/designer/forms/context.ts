import { createContext, useContext, useEffect, useRef, useState } from "react";
import type { Schema } from "../model/catalog";
import { type Json, type Obj, same } from "../model/json";
import type { Job } from "../model/workflow";
import type { Column, Connection, Problem } from "../state/api";
import { followRename, type Renaming } from "../state/renames";
import { getState } from "../state/store";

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

/** Call it before a name changes, and its result afterwards, so that what used the name follows. */
export type Follow = (old: string) => (name: string) => void;

export const following =
  (renaming: Renaming): Follow =>
  (old) => {
    const began = getState();
    return (name) => old && name && name !== old && followRename(renaming, old, name, began);
  };

/** For a name's field: what used the name follows once the field is left. */
export function useFollowing(follow: Follow | undefined) {
  const finish = useRef<(name: string) => void>(undefined);
  const latest = useRef("");
  function leave() {
    finish.current?.(latest.current);
    finish.current = undefined;
  }
  // A shortcut can take the form away while the field has the focus.
  // biome-ignore lint/correctness/useExhaustiveDependencies: `leave` reads only refs
  useEffect(() => leave, []);
  return {
    typed(old: string, name: string) {
      finish.current ??= follow?.(old);
      latest.current = name;
    },
    leave,
  };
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
  /** For a step that makes columns. */
  followColumn?: Follow;
  /** The one that a table or a path is in. */
  connection?: Connection;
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
