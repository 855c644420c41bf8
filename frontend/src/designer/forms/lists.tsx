// Widgets with a row for each name, key or term.

import { Link2, Play } from "lucide-react";
import { useState } from "react";
import { catalog, sourcePaths } from "../model/catalog";
import { asObj, asText, asTexts, getIn, type Json, Num, obj } from "../model/json";
import { asSql } from "../model/phrases";
import { likelyKeys } from "../model/recipes";
import { equalNames, findJob, jobsOf, resolve } from "../model/workflow";
import { type Column, callForValue, messageOf, type Problem } from "../state/api";
import { columnsAt } from "../state/checking";
import { page } from "../state/page";
import { getState, useDesigner } from "../state/store";
import { count } from "../ui/format";
import { type Follow, useDraft, useFollowing, useSurroundings, type WidgetProps } from "./context";
import { Editor } from "./Editor";
import { type Pair, Pairs, Rows, toMapping, usePairs } from "./Rows";
import { AnyValue, Select, useColumnOptions } from "./simple";

function expressionCell(hint: string) {
  return (value: Json, change: (value: Json) => void, label: string, problems: Problem[]) => (
    <Editor
      language="sql"
      label={`${label}: expression`}
      value={asText(value)}
      hint={hint}
      invalid={problems.length > 0}
      onChange={change}
    />
  );
}

export function Expressions(props: WidgetProps) {
  const [pairs, onPairs] = usePairs(props);
  const [example] = asObj(props.example).values();
  return (
    <Pairs
      {...{ ...props, onPairs }}
      noun="a column"
      pairs={pairs.length ? pairs : [["", ""]]}
      cell={expressionCell(example ? `such as ${asText(example)}` : "expression")}
    />
  );
}

/** A list stands for a mapping of each name to itself. */
export function listOrMapping(itself: (name: string) => string) {
  const read = (value: Json | undefined): Pair[] =>
    value instanceof Map ? [...value] : asTexts(value).map((name) => [name, itself(name)]);
  function write(pairs: Pair[]): Json | undefined {
    const mapping = toMapping(pairs);
    const plain = mapping && [...mapping].every(([name, value]) => value === itself(name));
    return plain ? [...mapping.keys()] : mapping;
  }
  return [read, write] as const;
}

export function Selection(props: WidgetProps) {
  const [pairs, onPairs] = useDraft(props, ...listOrMapping(asSql));
  const known = useColumnOptions();
  return (
    <Pairs
      {...{ ...props, pairs, onPairs }}
      noun="an expression"
      cell={expressionCell("expression")}
    >
      {known && (
        <Select
          label={`${props.label}: add a column`}
          problems={[]}
          value=""
          empty="Add a column…"
          options={known.options.filter((option) => !pairs.some(([name]) => name === option))}
          describe={known.describe}
          onChange={(name) => onPairs([...pairs, [name, asSql(name)]])}
        />
      )}
    </Pairs>
  );
}

export function Renames(props: WidgetProps) {
  const [pairs, onPairs] = usePairs(props);
  const { columns, followColumn } = useSurroundings();
  const renaming = useFollowing(followColumn);
  return (
    <Rows<Pair>
      label={props.label}
      noun="a column"
      layout="keys"
      rows={pairs.length ? pairs : [["", ""]]}
      blank={["", ""]}
      onChange={onPairs}
      render={([old, name], change, label) => (
        <>
          <Key
            label={`${label}: column`}
            value={old}
            columns={columns}
            onChange={(next) => change([next, name || next])}
          />
          <span className="muted">→</span>
          <input
            aria-label={`${label}: new name`}
            placeholder="new name"
            spellCheck={false}
            value={asText(name)}
            onChange={({ target }) => {
              renaming.typed(asText(name), target.value);
              change([old, target.value]);
            }}
            onBlur={renaming.leave}
          />
        </>
      )}
    />
  );
}

function useTheirColumns(): Column[] | null {
  const { job, step, setting } = useSurroundings();
  const doc = useDesigner((state) => state.doc);
  const description = useDesigner((state) => state.description);
  const [key = "", ...inner] = sourcePaths(job?.steps[step ?? -1]?.declared)[0] ?? [];
  const source = resolve(doc, job?.loop ?? null, asTexts(getIn(setting(key), inner))[0] ?? "");
  if (!source) return null;
  if (source.kind === "previous") {
    const reader = jobsOf(doc).find(
      ({ loop, value }) => loop === source.id && value.get("from") === "previous",
    );
    return columnsAt(description, reader?.id ?? source.id, 0);
  }
  if (source.kind === "input") return description?.inputs[source.id] ?? null;
  if (source.output) return description?.jobs[source.id]?.outputs[source.output] ?? null;
  return columnsAt(description, source.id, findJob(doc, source.id)?.steps.length ?? 0);
}

interface KeyProps {
  label: string;
  value: string;
  columns: Column[] | null;
  onChange: (name: string) => void;
}

function Key({ label, value, columns, onChange }: KeyProps) {
  if (!columns) {
    return <input aria-label={label} value={value} onChange={(e) => onChange(e.target.value)} />;
  }
  const options = columns.map((column) => column.name);
  return <Select {...{ label, value, options, onChange }} problems={[]} />;
}

function Matches() {
  const { setting } = useSurroundings();
  const answer = useDesigner(({ preview }) => (preview?.current ? preview.answer : undefined));
  if (!answer?.matches?.rows) return null;
  const { rows, matched, most } = answer.matches;
  const multiplies = most > 1 && ["inner", "left", "full"].includes(asText(setting("how")));
  return (
    <p className={`notice ${multiplies || matched < rows ? "warning" : "info"}`}>
      {matched.toLocaleString("en")} of {count(rows, "row")}
      {answer.out?.sampled && " in the sample"} found a match.
      {multiplies &&
        ` A key has up to ${most.toLocaleString("en")} rows there, so the join multiplies rows.`}
    </p>
  );
}

/** Keys that the columns' names suggest. Their other columns get a prefix if names would clash. */
function LikelyKeys({ ours, theirs }: Record<"ours" | "theirs", Column[]>) {
  const { setting, change } = useSurroundings();
  function use(our: string, their: string) {
    const clash = theirs.some(
      ({ name }) => name !== their && ours.some((own) => equalNames(own.name, name)),
    );
    const prefix = `${asTexts(setting("with"))[0]?.split(".").at(-1)}_`;
    const by = our === their ? [our] : new Map([[our, their]]);
    change(obj(clash && !setting("prefix") ? { by, prefix } : { by }));
  }
  return (
    <div className="questions">
      {likelyKeys(ours, theirs, setting("with")).map(([our, their]) => (
        <button type="button" key={`${our} ${their}`} onClick={() => use(our, their)}>
          <Link2 /> Match {our} = {their}
        </button>
      ))}
    </div>
  );
}

export function JoinKeys(props: WidgetProps) {
  const [ours, theirs] = [useSurroundings().columns, useTheirColumns()];
  return (
    <>
      {!props.value && ours && theirs && <LikelyKeys {...{ ours, theirs }} />}
      <Keys {...props} />
      <Matches />
    </>
  );
}

export function Keys(props: WidgetProps) {
  const [pairs, onPairs] = useDraft(props, ...listOrMapping(String));
  const ours = useSurroundings().columns;
  const theirs = useTheirColumns();
  const twin = (name: string) => (!theirs || theirs.some((c) => c.name === name) ? name : "");
  return (
    <Rows<Pair>
      label={props.label}
      noun="a key"
      layout="keys"
      rows={pairs.length ? pairs : [["", ""]]}
      blank={["", ""]}
      onChange={onPairs}
      render={([our, their], change, label) => (
        <>
          <Key
            label={`${label}: ours`}
            value={our}
            columns={ours}
            onChange={(name) => change([name, their === our || !their ? twin(name) : their])}
          />
          <span className="muted">=</span>
          <Key
            label={`${label}: theirs`}
            value={asText(their)}
            columns={theirs}
            onChange={(name) => change([our, name])}
          />
        </>
      )}
    />
  );
}

type Term = { sql: string; direction: string };

const DIRECTIONS = new Map([
  ["", "ascending"],
  ["desc", "descending"],
  ["nulls first", "ascending, nulls first"],
  ["desc nulls first", "descending, nulls first"],
]);

function readTerm(text: string): Term {
  const [, sql = text, order = "", nulls = ""] =
    text.match(/^(.*?)(?:\s+(asc|desc))?(?:\s+nulls\s+(first|last))?$/is) ?? [];
  const words = [/desc/i.test(order) && "desc", /first/i.test(nulls) && "nulls first"];
  return { sql, direction: words.filter(Boolean).join(" ") };
}

function writeTerms(terms: Term[]): Json | undefined {
  const texts = terms.filter((term) => term.sql).map((t) => `${t.sql} ${t.direction}`.trim());
  return texts.length ? texts : undefined;
}

export function Order(props: WidgetProps) {
  const [terms, onChange] = useDraft(props, (value) => asTexts(value).map(readTerm), writeTerms);
  const known = useColumnOptions();
  const { job, step } = useSurroundings();
  // Whoever asks for the top means the largest.
  const direction = job?.steps[step ?? -1]?.kind === "top" ? "desc" : "";
  const [writing, setWriting] = useState(false);
  const columnOf = ({ sql }: Term) =>
    writing ? undefined : known?.options.find((name) => asSql(name) === sql);
  return (
    <Rows<Term>
      label={props.label}
      noun="an expression"
      layout="terms"
      rows={terms}
      blank={{ sql: "", direction }}
      onChange={onChange}
      render={(term, change, label) => (
        <>
          {known && columnOf(term) ? (
            <Select
              label={`${label}: column`}
              problems={[]}
              value={columnOf(term) ?? ""}
              options={known.options}
              empty="An expression…"
              onChange={(name) => (name ? change({ ...term, sql: asSql(name) }) : setWriting(true))}
            />
          ) : (
            <Editor
              language="sql"
              label={`${label}: expression`}
              value={term.sql}
              onChange={(sql) => {
                setWriting(true);
                change({ ...term, sql });
              }}
            />
          )}
          <select
            aria-label={`${label}: direction`}
            value={term.direction}
            onChange={(event) => change({ ...term, direction: event.target.value })}
          >
            {[...DIRECTIONS].map(([value, text]) => (
              <option key={value} value={value}>
                {text}
              </option>
            ))}
          </select>
        </>
      )}
    >
      {known && (
        <Select
          {...known}
          label={`${props.label}: add a column`}
          problems={[]}
          value=""
          empty="Add a column…"
          onChange={(name) => onChange([...terms, { sql: asSql(name), direction }])}
        />
      )}
    </Rows>
  );
}

export function TypeInput(props: {
  label: string;
  value: string;
  onChange: (type: string) => void;
}) {
  return (
    <input
      aria-label={`${props.label}: type`}
      list="types"
      placeholder="varchar"
      spellCheck={false}
      value={props.value}
      onChange={(event) => props.onChange(event.target.value)}
    />
  );
}

export function TypeList() {
  return (
    <datalist id="types">
      {catalog.types.map((type) => (
        <option key={type} value={type.toLowerCase()} />
      ))}
    </datalist>
  );
}

function Trial({ onColumns }: { onColumns: (columns: Json) => void }) {
  const { job, step } = useSurroundings();
  const code = useSurroundings().setting("code");
  const [{ running, error, of }, setOutcome] = useState({ running: false, error: "", of: code });
  async function run() {
    setOutcome({ running: true, error: "", of: code });
    const body = { document: getState().doc, job: job?.id, step };
    const answer = await callForValue("POST", `designer/${page.id}/trial`, body).catch((failure) =>
      obj({ error: messageOf(failure) }),
    );
    setOutcome({ running: false, error: asText(answer.get("error")), of: code });
    const found = [...asObj(answer.get("columns"))];
    if (found.length) onColumns(new Map(found.map(([name, t]) => [name, asText(t).toLowerCase()])));
  }
  return (
    <>
      <button type="button" className="adder" disabled={running} onClick={run}>
        <Play /> {running ? "Running the code…" : "Fill from a trial"}
      </button>
      {error && of === code && <p className="error output">{error}</p>}
    </>
  );
}

export function Types(props: WidgetProps) {
  const typed = (pairs: Pair[]) =>
    toMapping(pairs.map(([name, type]): Pair => [name, type || (name && "varchar")]));
  const [pairs, onPairs] = useDraft<Pair[]>(props, (value) => [...asObj(value)], typed);
  const { job, step } = useSurroundings();
  const isCode = job?.steps[step ?? -1]?.declared?.code;
  // An input's `types` may be one type for all its columns.
  if (typeof props.value === "string") return <AnyValue {...props} />;
  return (
    <Pairs
      {...{ ...props, pairs, onPairs }}
      noun="a column"
      layout="even"
      follow={null}
      cell={(type, onChange, label) => <TypeInput {...{ label, onChange }} value={asText(type)} />}
    >
      {isCode && <Trial onColumns={props.onChange} />}
      {props.schema.anyOf?.some(({ type }) => type === "string") && (
        <button type="button" className="adder" onClick={() => props.onChange("varchar")}>
          Read all as varchar
        </button>
      )}
    </Pairs>
  );
}

export function kindOfValue(value: Json): string {
  if (value instanceof Num) return /^-?\d+$/.test(value.text) ? "integer" : "number";
  if (typeof value === "boolean") return "boolean";
  if (typeof value !== "string") return value === null ? "null" : "JSON";
  if (/^\d{4}-\d\d-\d\d$/.test(value)) return "date";
  return /^\d{4}-\d\d-\d\d[T ]\d\d:\d\d/.test(value) ? "timestamp" : "text";
}

export function Mapping({
  noun = "a value",
  follow = null,
  ...props
}: WidgetProps & { noun?: string; follow?: Follow | null }) {
  const [pairs, onPairs] = usePairs(props);
  return (
    <Pairs
      {...{ ...props, noun, follow, pairs, onPairs }}
      layout="valued"
      cell={(value, change, label, problems) => (
        <>
          <AnyValue
            label={`${label}: value`}
            schema={{}}
            value={value === "" ? undefined : value}
            problems={problems}
            onChange={(next) => change(next === undefined ? "" : next)}
          />
          <span className="type">{kindOfValue(value)}</span>
        </>
      )}
    />
  );
}
