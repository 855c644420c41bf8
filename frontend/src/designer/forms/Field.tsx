import { Plus, X } from "lucide-react";
import { type ComponentType, type ReactNode, useState } from "react";
import { type Schema, widgetOf } from "../model/catalog";
import { asObj, type Json, type Obj, setIn } from "../model/json";
import { fits, withConnection } from "../model/places";
import type { Problem } from "../state/api";
import { labelOf } from "../ui/format";
import { Prose } from "../ui/Prose";
import { ConnectionChoice, Place, useConnection } from "./connections";
import { following, SurroundingsContext, useSurroundings, type WidgetProps } from "./context";
import { Fields } from "./Fields";
import { Files } from "./Files";
import { Expressions, JoinKeys, Keys, Mapping, Order, Renames, Selection, Types } from "./lists";
import { below, Problems } from "./Problems";
import { ConditionPicker, Grouping, Measures, OneMeasure } from "./pickers";
import * as simple from "./simple";

type Widget = ComponentType<WidgetProps & { name: string }>;

/** By the `x-widget` of a setting's declaration. */
const WIDGETS: Record<string, Widget> = {
  text: simple.Text,
  chain: simple.Text,
  connection: simple.Text,
  path: Place,
  code_file: simple.Text,
  paragraph: simple.Paragraph,
  name: simple.Name,
  number: simple.NumberOrParameter,
  boolean: simple.Switch,
  choice: simple.Choice,
  words: simple.Words,
  column: simple.OneColumn,
  columns: simple.Columns,
  expression: simple.Expression,
  expressions: Expressions,
  selection: Selection,
  order: Order,
  types: Types,
  fields: Fields,
  source: simple.Sources,
  keys: Keys,
  grouping: Grouping,
  renames: Renames,
  values: simple.Values,
  query: simple.Query,
  group: Group,
  python: simple.PythonCode,
  mapping: Mapping,
  files: Files,
  from: (props) => <simple.Sources {...props} kind="from" />,
  after: (props) => <simple.Sources {...props} kind="after" />,
  params: (props) => (
    <Mapping {...props} noun="a parameter" follow={following({ kind: "parameter" })} />
  ),
};

/** Settings whose expressions have a picker too, as "kind.key". */
const PICKERS: Record<string, Widget> = {
  "filter.where": ConditionPicker,
  "aggregate.values": Measures,
  "join.by": JoinKeys,
  "pivot.value": OneMeasure,
  "output.to": Destination,
};

/** These show a problem under the row that it names. */
const WITH_ROWS = [
  "expressions",
  "selection",
  "types",
  "fields",
  "mapping",
  "files",
  "params",
  "group",
  "grouping",
];

interface LabelledProps {
  label?: string;
  help?: string;
  problems: Problem[];
  children: ReactNode;
}

export function Labelled({ label, help, problems, children }: LabelledProps) {
  // The engine's message for a missing setting ends with its help.
  const repeated = problems.some(({ message }) => help && message.includes(help));
  return (
    <div className="field" data-field={label}>
      {label && <span className="label">{label}</span>}
      {children}
      <Problems problems={problems} />
      {help && !repeated && (
        <p className="help">
          <Prose text={help} />
        </p>
      )}
    </div>
  );
}

interface SettingsProps {
  /** The step's, if they are a step's settings. */
  kind?: string;
  schemas: Record<string, Schema>;
  values: Obj;
  examples?: Obj;
  problems: Problem[];
  onChange: (key: string, value: Json | undefined) => void;
}

/** A field for each declared setting. */
export function Settings({ kind, schemas, values, examples, problems, onChange }: SettingsProps) {
  return Object.entries(schemas).map(([key, schema]) => {
    const widget = key === "description" ? "paragraph" : widgetOf(schema);
    const Widget = PICKERS[`${kind}.${key}`] ?? WIDGETS[widget] ?? simple.AnyValue;
    const [value, label] = [values.get(key), schema.label ?? labelOf(key)];
    const conditions = Object.entries(schema["x-when"] ?? {});
    const applies = conditions.every(([k, v]) => (values.get(k) ?? schemas[k]?.default) === v);
    if (!applies && value === undefined) return null;
    const own = below(problems, [key]);
    const inRow = ({ path }: Problem) =>
      WITH_ROWS.includes(widget) &&
      path.length > 0 &&
      (widget === "group" || asObj(value).has(`${path[0]}`));
    return (
      <Labelled
        key={key}
        label={widget === "boolean" ? undefined : label}
        help={key === "description" ? undefined : schema.description}
        problems={own.filter((problem) => !inRow(problem))}
      >
        <Widget
          {...{ label, schema, value }}
          name={key}
          example={examples?.get(key)}
          problems={own}
          onChange={(next) => onChange(key, next)}
        />
      </Labelled>
    );
  });
}

/** Settings that are written under one key. They stay folded until they are wanted. */
function Group({ label, schema, value, problems, onChange }: WidgetProps) {
  const [wanted, setWanted] = useState(false);
  const values = asObj(value);
  function change(key: string, next: Json | undefined) {
    const changed = setIn(values, [key], next);
    setWanted(true);
    onChange(changed.size ? changed : undefined);
  }
  if (!wanted && !values.size) {
    return (
      <button type="button" className="adder" onClick={() => setWanted(true)}>
        <Plus /> Set {label.toLowerCase()}
      </button>
    );
  }
  return (
    <div className="stack group">
      <Settings schemas={schema.properties ?? {}} {...{ values, problems }} onChange={change} />
    </div>
  );
}

/** An output's `to`, with only the settings that fit its connection. */
function Destination({ schema, value, problems, onChange }: WidgetProps) {
  const [wanted, setWanted] = useState(false);
  const values = asObj(value);
  const { known, hasTables } = useConnection(values);
  const surroundings = useSurroundings();
  if (!wanted && !values.size) {
    return (
      <button type="button" className="adder" onClick={() => setWanted(true)}>
        <Plus /> Deliver it
      </button>
    );
  }
  const shown = Object.entries(schema.properties ?? {}).filter(
    ([key]) => key !== "connection" && values.size && (fits(key, hasTables) || values.has(key)),
  );
  const own = problems.filter(({ path }) => path[0] === "connection");
  function remove() {
    setWanted(false);
    onChange(undefined);
  }
  return (
    <div className="stack group">
      <Labelled label="Connection" problems={own}>
        <ConnectionChoice
          writing
          problems={own}
          value={values.get("connection")}
          onChoose={({ name, has_tables }) => onChange(withConnection(values, name, has_tables))}
        />
      </Labelled>
      <SurroundingsContext value={{ ...surroundings, connection: known }}>
        <Settings
          schemas={Object.fromEntries(shown)}
          {...{ values, problems }}
          onChange={(key, next) => onChange(setIn(values, [key], next))}
        />
      </SurroundingsContext>
      <button type="button" className="adder" onClick={remove}>
        <X /> Don't deliver it
      </button>
    </div>
  );
}

interface OtherProps extends Pick<SettingsProps, "values" | "problems" | "onChange"> {
  /** The keys that have a field, or a form of their own. */
  known: string[];
}

/** Problems that belong to no field. A key that no field shows can be removed here. */
export function OtherProblems({ known, values, problems, onChange }: OtherProps) {
  const others = problems.filter(({ path }) => !known.includes(`${path[0]}`));
  const stray = [...new Set(others.map(({ path }) => `${path[0]}`))].filter((k) => values.has(k));
  if (!others.length) return null;
  return (
    <div className="notice error field">
      <Problems problems={others} />
      {stray.map((key) => (
        <button type="button" className="adder" key={key} onClick={() => onChange(key, undefined)}>
          Remove {key}
        </button>
      ))}
    </div>
  );
}
