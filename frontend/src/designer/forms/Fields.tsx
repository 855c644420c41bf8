// The columns of a split, picked from the fields of a sample line.

import { ChevronRight } from "lucide-react";
import { useState } from "react";
import { asObj, asText, type Json, num, numberOrText, obj } from "../model/json";
import { freeName } from "../model/workflow";
import { useDesigner } from "../state/store";
import { count } from "../ui/format";
import { IconButton } from "../ui/IconButton";
import { useSurroundings, type WidgetProps } from "./context";
import { TypeInput } from "./lists";
import { Pairs, toMapping, usePairs } from "./Rows";

const SHOWN_FIELDS = 500;

const fieldOf = (value: Json) => asText(value instanceof Map ? value.get("field") : value);
const typeOf = (value: Json) => asText(asObj(value).get("type"));

function written(field: string, type: string): Json {
  const number = numberOrText(field);
  return type ? obj({ field: number, type }) : number;
}

/** The sample's lines as fields, grouped by how many they have, the commonest first. */
function useSampleLines(): [number, string[][]][] {
  const { setting } = useSurroundings();
  const table = useDesigner((state) => state.preview?.answer.in);
  const index = table?.columns.findIndex(({ name }) => name === asText(setting("column"))) ?? -1;
  const separator = asText(setting("separator")).replace(/^\\t$/, "\t");
  const groups = new Map<number, string[][]>();
  for (const row of table?.rows ?? []) {
    const fields = row[index]?.trim() && row[index].split(separator);
    if (fields) groups.set(fields.length, [...(groups.get(fields.length) ?? []), fields]);
  }
  return [...groups].sort((a, b) => b[1].length - a[1].length);
}

/** Digits with a leading zero are a code, and stay text. */
function guessType(values: string[]): string {
  if (values.every((value) => /^-?(0|[1-9]\d{0,17})$/.test(value))) return "bigint";
  return values.every((value) => /^-?(0|[1-9]\d{0,8})(\.\d{1,6})?$/.test(value)) ? "double" : "";
}

export function Fields(props: WidgetProps & { name: string }) {
  const [pairs, onPairs] = usePairs(props);
  const { setting, change } = useSurroundings();
  const [line, setLine] = useState(0);
  const groups = useSampleLines();
  const wanted = asText(setting("fields"));
  const [width = 0, lines = []] = groups.find(([n]) => `${n}` === wanted) ?? groups[0] ?? [];
  const picked = (field: number) => pairs.find(([, value]) => fieldOf(value) === `${field}`);

  function toggle(field: number) {
    const pair = picked(field);
    if (pair) return onPairs(pairs.filter((other) => other !== pair));
    const name = freeName(
      `field_${field}`,
      pairs.map(([taken]) => taken),
    );
    const type = guessType(lines.map((fields) => fields[field - 1] ?? ""));
    const columns = toMapping([...pairs, [name, written(`${field}`, type)]]) ?? obj();
    const mixed = groups.length > 1 && !wanted;
    change(obj({ ...(mixed ? { fields: num(width) } : {}), [props.name]: columns }));
  }

  return (
    <>
      {lines.length > 0 && (
        <div className="sample-line">
          <div className="sample-head">
            <span>{groups.length > 1 ? "Lines with" : "Pick from a sample line"}</span>
            {groups.length > 1 &&
              groups.slice(0, 3).map(([n, group]) => (
                <button
                  type="button"
                  key={n}
                  aria-pressed={n === width}
                  title={`${count(group.length, "line")} of the sample`}
                  onClick={() => change(obj({ fields: num(n) }))}
                >
                  {count(n, "field")}
                </button>
              ))}
            <span className="spacer" />
            <IconButton
              icon={ChevronRight}
              label="Show another line"
              onClick={() => setLine(line + 1)}
            />
          </div>
          <div className="sample-fields">
            {[...(lines[line % lines.length] ?? []).slice(0, SHOWN_FIELDS).entries()].map(
              ([n, text]) => (
                <button
                  type="button"
                  key={n}
                  aria-label={`Field ${n + 1}: ${text}`}
                  aria-pressed={Boolean(picked(n + 1))}
                  title={text}
                  onClick={() => toggle(n + 1)}
                >
                  <small>{n + 1}</small> {text}
                </button>
              ),
            )}
          </div>
        </div>
      )}
      <Pairs
        {...{ ...props, pairs, onPairs }}
        noun="a column"
        layout="fields"
        cell={(value, onChange, label, problems) => (
          <>
            <input
              aria-label={`${label}: field`}
              aria-invalid={problems.length > 0}
              placeholder="#"
              value={fieldOf(value)}
              onChange={(event) => onChange(written(event.target.value, typeOf(value)))}
            />
            <TypeInput
              label={label}
              value={typeOf(value)}
              onChange={(type) => onChange(written(fieldOf(value), type))}
            />
          </>
        )}
      />
    </>
  );
}
