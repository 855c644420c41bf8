// Picking a connection, and one of its tables.

import { useEffect, useId, useState } from "react";
import { asText, type Obj } from "../model/json";
import { equalNames } from "../model/workflow";
import { type Connection, call } from "../state/api";
import { page } from "../state/page";
import { useDesigner } from "../state/store";
import { useSurroundings, type WidgetProps } from "./context";
import { Select } from "./simple";

/** The connection that these settings name, and whether they are about a table. */
export function useConnection(settings: Obj) {
  const name = asText(settings.get("connection"));
  const known = useDesigner((state) => state.connections.find((c) => equalNames(c.name, name)));
  return {
    known,
    hasTables: known?.has_tables ?? (settings.has("table") || settings.has("query")),
  };
}

interface ChoiceProps extends Pick<WidgetProps, "problems" | "value"> {
  writing?: boolean;
  onChoose: (connection: Connection) => void;
}

export function ConnectionChoice({ problems, value, writing, onChoose }: ChoiceProps) {
  const offered = useDesigner((state) => state.connections).filter((c) => c.writable || !writing);
  function choose(name: string) {
    const chosen = offered.find((each) => each.name === name);
    if (chosen) onChoose(chosen);
  }
  return (
    <>
      <Select
        label="Connection"
        problems={problems}
        value={asText(value)}
        options={offered.map(({ name }) => name)}
        onChange={choose}
      />
      {!offered.length && (
        <p className="help">
          {writing ? "No connection may be written to." : "There is none."} An admin can add one on
          the Datasets page.
        </p>
      )}
    </>
  );
}

/** A table's name or a path. The connection's tables are suggested. */
export function Place({ label, name, value, problems, onChange }: WidgetProps & { name: string }) {
  const { connection } = useSurroundings();
  const [tables, setTables] = useState<string[]>([]);
  const list = useId();
  const id = connection?.has_tables && page.canEdit ? connection.id : undefined;
  useEffect(() => {
    let wanted = id !== undefined;
    setTables([]);
    if (wanted) {
      call<{ entries: { name: string }[] }>("GET", `connections/${id}/contents`).then(
        ({ entries }) => wanted && setTables(entries.map((entry) => entry.name)),
        () => undefined, // the check says what is wrong
      );
    }
    return () => {
      wanted = false;
    };
  }, [id]);
  return (
    <>
      <input
        aria-label={label}
        aria-invalid={problems.length > 0}
        autoComplete="off"
        spellCheck={false}
        list={list}
        value={asText(value)}
        placeholder={name === "path" && connection?.root ? `below ${connection.root}` : ""}
        onChange={(event) => onChange(event.target.value || undefined)}
      />
      <datalist id={list}>
        {tables.map((table) => (
          <option key={table} value={table} />
        ))}
      </datalist>
    </>
  );
}
