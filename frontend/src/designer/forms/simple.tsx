// Widgets for one value, or a plain list.

import { X } from "lucide-react";
import { useState } from "react";
import { choicesOf } from "../model/catalog";
import { oneOrList } from "../model/edits";
import { asList, asText, asTexts, numberOrText, readValue, writeValue } from "../model/json";
import {
  equalNames,
  freeName,
  type LinkKind,
  offeredSources,
  outputName,
  validName,
} from "../model/workflow";
import { useDesigner } from "../state/store";
import { IconButton } from "../ui/IconButton";
import {
  type Follow,
  following,
  typeOf,
  useDraft,
  useFollowing,
  useSurroundings,
  type WidgetProps,
} from "./context";
import { Editor } from "./Editor";

const attributes = ({ label, problems }: Pick<WidgetProps, "label" | "problems">) => ({
  "aria-label": label,
  "aria-invalid": problems.length > 0,
  autoComplete: "off",
  spellCheck: false,
});

const usual = ({ schema }: WidgetProps) => (schema.default == null ? "" : String(schema.default));
const hintOf = (props: WidgetProps) => (props.example ? `such as ${asText(props.example)}` : "");

export function Text(props: WidgetProps) {
  return (
    <input
      {...attributes(props)}
      value={asText(props.value)}
      placeholder={usual(props) || hintOf(props)}
      onChange={(event) => props.onChange(event.target.value || undefined)}
    />
  );
}

export function Paragraph({ label, value, onChange }: WidgetProps) {
  return (
    <textarea
      aria-label={label}
      rows={2}
      value={asText(value)}
      onChange={(event) => onChange(event.target.value || undefined)}
    />
  );
}

export function NumberOrParameter(props: WidgetProps) {
  const write = (text: string) => (text.trim() ? numberOrText(text.trim()) : undefined);
  const [text, change] = useDraft(props, asText, write);
  return (
    <input
      {...attributes(props)}
      className="short"
      value={text}
      placeholder={usual(props) || hintOf(props)}
      onChange={(event) => change(event.target.value)}
    />
  );
}

export function AnyValue(props: WidgetProps) {
  const [text, change] = useDraft(
    props,
    (value) => (value === undefined ? "" : writeValue(value)),
    (draft) => (draft ? readValue(draft) : undefined),
  );
  return <input {...attributes(props)} value={text} onChange={(e) => change(e.target.value)} />;
}

export function Switch({ label, schema, value, onChange }: WidgetProps) {
  const checked = (value ?? schema.default) === true;
  const toggle = () => onChange(!checked === schema.default ? undefined : !checked);
  return (
    <label className="check label">
      <input type="checkbox" checked={checked} onChange={toggle} /> {label}
    </label>
  );
}

interface PickProps extends Pick<WidgetProps, "label" | "problems"> {
  value: string;
  options: string[];
  empty?: string;
  describe?: (option: string) => string;
  onChange: (value: string) => void;
}

/** A select that also shows a value which is not, or no longer, among its options. */
export function Select({ value, options, empty, describe, onChange, ...rest }: PickProps) {
  const all = value && !options.includes(value) ? [value, ...options] : options;
  return (
    <select {...attributes(rest)} value={value} onChange={(event) => onChange(event.target.value)}>
      {(empty !== undefined || !value) && <option value="">{empty ?? "Choose…"}</option>}
      {all.map((option) => (
        <option key={option} value={option}>
          {describe?.(option) ?? option}
        </option>
      ))}
    </select>
  );
}

export function Choice(props: WidgetProps) {
  const { label, problems, schema, value, onChange } = props;
  const isFlag = !choicesOf(schema).length;
  const read = isFlag ? readValue : String;
  return (
    <Select
      {...{ label, problems }}
      value={asText(value) || usual(props)}
      options={isFlag ? ["true", "false"] : choicesOf(schema)}
      empty={schema.default === null ? "—" : undefined}
      onChange={(choice) => onChange(choice && choice !== usual(props) ? read(choice) : undefined)}
    />
  );
}

export function useColumnOptions() {
  const { columns } = useSurroundings();
  const types = new Map(columns?.map((column) => [column.name, typeOf(column)]));
  const describe = (name: string) => (types.has(name) ? `${name} · ${types.get(name)}` : name);
  return columns && { options: [...types.keys()], describe };
}

export function OneColumn(props: WidgetProps) {
  const known = useColumnOptions();
  if (!known) return <Text {...props} />;
  const { label, problems, value, onChange } = props;
  return (
    <Select
      {...{ label, problems, ...known }}
      value={asText(value) || usual(props)}
      onChange={(name) => onChange(name && name !== usual(props) ? name : undefined)}
    />
  );
}

interface ChipsProps extends Pick<WidgetProps, "label" | "problems"> {
  items: string[];
  noun: string;
  /** Without these, items are typed. */
  known: Pick<PickProps, "options" | "describe"> | null;
  onChange: (items: string[]) => void;
}

export function Chips({ label, problems, items, noun, known, onChange }: ChipsProps) {
  const [typed, setTyped] = useState("");
  const adding = { label: `${label}: add ${noun}`, problems };
  function add(text: string) {
    const more = text.split(",").map((part) => part.trim());
    if (more.some(Boolean)) onChange([...new Set([...items, ...more.filter(Boolean)])]);
    setTyped("");
  }
  return (
    <div className="chips">
      {[...new Set(items)].map((item) => (
        <span className="chip" key={item}>
          <span>{item}</span>
          <IconButton
            icon={X}
            label={`Remove ${item}`}
            onClick={() => onChange(items.filter((other) => other !== item))}
          />
        </span>
      ))}
      {known ? (
        <Select
          {...adding}
          value=""
          empty={`Add ${noun}…`}
          options={known.options.filter((option) => !items.includes(option))}
          describe={known.describe}
          onChange={(item) => onChange([...items, item])}
        />
      ) : (
        <input
          {...attributes(adding)}
          value={typed}
          placeholder={`Add ${noun}…`}
          onChange={(event) => setTyped(event.target.value)}
          onBlur={() => add(typed)}
          onKeyDown={(event) => event.key === "Enter" && add(typed)}
        />
      )}
    </div>
  );
}

const listed = ({ label, problems, value, onChange }: WidgetProps) => ({
  label,
  problems,
  items: asTexts(value),
  onChange: (items: string[]) => onChange(items.length ? items : undefined),
});

export const Words = (props: WidgetProps) => (
  <Chips {...listed(props)} noun="a word" known={null} />
);

/** Values of a column. As in YAML, null stands for no value. */
export function Values({ label, problems, value, onChange }: WidgetProps) {
  const items = asList(value).map((item) => (item === null ? "null" : asText(item)));
  const change = (next: string[]) =>
    onChange(next.length ? next.map((item) => (item === "null" ? null : item)) : undefined);
  return <Chips {...{ label, problems, items }} noun="a value" known={null} onChange={change} />;
}

export function Columns(props: WidgetProps) {
  return <Chips {...listed(props)} noun="a column" known={useColumnOptions()} />;
}

export function Sources({ kind = "join", ...props }: WidgetProps & { kind?: LinkKind }) {
  const { job } = useSurroundings();
  const doc = useDesigner((state) => state.doc);
  const known = { options: job ? offeredSources(doc, job, kind) : [] };
  if (kind === "after") return <Chips {...listed(props)} noun="a job" known={known} />;
  const onChange = (items: string[]) => props.onChange(oneOrList(items));
  return <Chips {...listed(props)} noun="a source" known={known} onChange={onChange} />;
}

export function Expression(props: WidgetProps) {
  const { label, problems, value, onChange } = props;
  return (
    <Editor
      language="sql"
      label={label}
      value={asText(value)}
      hint={usual(props) || hintOf(props)}
      invalid={problems.length > 0}
      onChange={(text) => onChange(text || undefined)}
    />
  );
}

export function Query(props: WidgetProps) {
  const { label, problems, value, onChange } = props;
  const [invalid, hint] = [problems.length > 0, hintOf(props)];
  return <Editor language="query" {...{ label, invalid, hint, onChange }} value={asText(value)} />;
}

export function PythonCode({ label, problems, value, onChange }: WidgetProps) {
  const invalid = problems.length > 0;
  return <Editor language="python" {...{ label, invalid, onChange }} value={asText(value)} />;
}

interface NameProps extends Pick<WidgetProps, "label" | "problems"> {
  value: string;
  /** Why a name can't be used. It stays in the field, and gives way to `instead` when that is left. */
  refuse: (name: string) => string | undefined;
  instead: (name: string) => string;
  follow?: Follow;
  onChange: (name: string) => void;
}

/** The field keeps what is typed, and the document gets the nearest valid name. */
export function NameInput({ value, refuse, instead, follow, onChange, ...rest }: NameProps) {
  const [typed, setTyped] = useState<{ text: string; value: string; why?: string } | null>(null);
  const draft = typed?.value === value ? typed : null;
  const renaming = useFollowing(follow);
  function type(text: string) {
    const name = validName(text);
    const why = name ? refuse(name) : "Type a name.";
    setTyped({ text, why, value: why ? value : name });
    if (why) return;
    renaming.typed(value, name);
    onChange(name);
  }
  function leave() {
    if (draft?.why && validName(draft.text)) onChange(instead(draft.text));
    setTyped(null);
    renaming.leave();
  }
  return (
    <>
      <input
        {...attributes(rest)}
        aria-invalid={Boolean(draft?.why) || rest.problems.length > 0}
        className="name"
        value={draft?.text ?? value}
        onChange={(event) => type(event.target.value)}
        onBlur={leave}
      />
      {draft?.why && <p className="error">{draft.why}</p>}
    </>
  );
}

/** References to two equal outputs of one job could not be told apart again. */
export function Name({ label, problems, value, onChange }: WidgetProps) {
  const { job, step } = useSurroundings();
  const isOutput = job?.steps[step ?? -1]?.declared?.phase === "output";
  const others = job?.steps.flatMap((each, n) => (n === step ? [] : outputName(each) || [])) ?? [];
  const refuse = (name: string) =>
    isOutput && others.some((other) => equalNames(other, name))
      ? `This job already has an output named ${name}.`
      : undefined;
  const instead = (name: string) => freeName(name, others);
  const isCounter = job?.steps[step ?? -1]?.kind === "counter";
  const follow = isCounter ? following({ kind: "counter", job: job?.id }) : undefined;
  return (
    <NameInput {...{ label, problems, refuse, instead, follow, onChange }} value={asText(value)} />
  );
}
