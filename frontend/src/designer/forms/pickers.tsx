// Pickers over expressions. Each writes the text that its field shows, and shows what the engine's
// parser read there. An expression that it can't show is left to the field.

import { Plus } from "lucide-react";
import { useId, useRef, useState } from "react";
import { catalog } from "../model/catalog";
import { asText } from "../model/json";
import type { Condition, Measure, Operand, Reading, Test } from "../model/phrases";
import * as phrases from "../model/phrases";
import type { Column } from "../state/api";
import { useDesigner } from "../state/store";
import { typeOf, useSurroundings, type WidgetProps } from "./context";
import { Editor } from "./Editor";
import { listOrMapping, Selection } from "./lists";
import { type Pair, Pairs, Rows, usePairs } from "./Rows";
import { Chips, Columns, Expression, Select } from "./simple";

const TEXT_TESTS = ["contains", "doesn't contain", "starts with", "ends with"];
/** What pickers wrote, which they can show before the server has read it. */
const written = new Map<string, Reading>();

function useReadings(): (text: string) => Reading | undefined {
  const known = useDesigner((state) => state.description?.readings);
  return (text) => (known && Object.hasOwn(known, text) ? known[text] : written.get(text));
}

/** While typed text waits to be read, the reading before it stays. */
function useReading(text: string): Reading | undefined {
  const reading = useReadings()(text);
  const last = useRef(reading);
  if (reading || !text) last.current = text ? reading : undefined;
  return last.current;
}

const keyOf = ({ column, period }: Operand) => (period ? JSON.stringify([period, column]) : column);

function operandOptions(columns: Column[]) {
  const operands = new Map(phrases.operandsOf(columns).map((each) => [keyOf(each), each]));
  const operand = (key: string) => operands.get(key) ?? { column: key, period: "" };
  return {
    options: [...operands.keys()],
    operand,
    describe: (key: string) => phrases.labelOfOperand(operand(key)),
  };
}

function TestRow({
  test,
  label,
  onChange,
}: {
  test: Test;
  label: string;
  onChange: (test: Test) => void;
}) {
  const columns = useSurroundings().columns ?? [];
  const sample = useDesigner((state) => state.preview?.answer.in);
  const list = useId();
  const { operand, ...known } = operandOptions(columns);
  const typeFor = ({ column, period }: Operand) =>
    period === "year" ? "bigint" : (columns.find(({ name }) => name === column)?.type ?? "varchar");
  const type = typeFor(test);
  const operators = Object.keys(catalog.phrases.tests).filter(
    (each) => phrases.kindOf(type) === "text" || !TEXT_TESTS.includes(each),
  );
  const profile = sample?.profiles?.[sample.columns.findIndex(({ name }) => name === test.column)];
  const arity = phrases.arity(test.operator);
  // A list always ends with a field for one more value.
  const fields = Array.from({ length: arity > 2 ? test.values.length + 1 : arity }, (_, n) => n);

  function setValue(at: number, text: string) {
    const texts = fields.map((n) => (n === at ? text : (test.values[n]?.text ?? "")));
    const values = texts.map(
      (each, n) => (n !== at && test.values[n]) || phrases.literalFor(each, type),
    );
    onChange({ ...test, values: values.slice(0, texts.findLastIndex(Boolean) + 1) });
  }
  function setOperand(next: Operand) {
    const values = test.values.map(({ text }) => phrases.literalFor(text, typeFor(next)));
    onChange({ ...test, ...next, values });
  }
  return (
    <div className="test">
      <Select
        {...known}
        label={`${label}: column`}
        problems={[]}
        value={keyOf(test)}
        onChange={(key) => setOperand(operand(key))}
      />
      <Select
        label={`${label}: operator`}
        problems={[]}
        value={test.operator}
        options={operators}
        onChange={(operator) =>
          onChange({ ...test, operator, values: test.values.slice(0, phrases.arity(operator)) })
        }
      />
      {fields.map((n) => (
        <input
          key={n}
          aria-label={`${label}: value ${n + 1}`}
          className={arity === 1 ? "wide" : undefined}
          list={list}
          autoComplete="off"
          placeholder={phrases.kindOf(type) === "time" ? "2026-01-31" : "value"}
          value={test.values[n]?.text ?? ""}
          onChange={(event) => setValue(n, event.target.value)}
        />
      ))}
      <datalist id={list}>
        {!test.period && profile?.commonest.map(([text]) => <option key={text} value={text} />)}
      </datalist>
    </div>
  );
}

const BLANK: Test = { column: "", period: "", operator: "is", values: [] };

export function ConditionPicker(props: WidgetProps) {
  const text = asText(props.value);
  const reading = useReading(text);
  // A test without its value yet is in no text, so the picker's own state outlasts a reading.
  const [draft, setDraft] = useState<{ text: string; condition: Condition }>();
  const fresh = text ? reading?.condition : { any: false, tests: [BLANK] };
  const condition = draft?.text === text ? draft.condition : fresh;
  function change(next: Condition) {
    const text = phrases.writeCondition(next);
    setDraft({ text, condition: next });
    props.onChange(text || undefined);
  }
  return (
    <>
      {condition && (
        <div className="picker">
          <Rows<Test>
            label="Condition"
            noun="a condition"
            layout="one"
            rows={condition.tests}
            blank={BLANK}
            onChange={(tests) => change({ ...condition, tests })}
            render={(test, onChange, label) => <TestRow {...{ test, label, onChange }} />}
          >
            {condition.tests.length > 1 && (
              <Select
                label="Rows must meet"
                problems={[]}
                value={condition.any ? "any of these" : "all of these"}
                options={["all of these", "any of these"]}
                onChange={(choice) => change({ ...condition, any: choice === "any of these" })}
              />
            )}
          </Rows>
        </div>
      )}
      <Expression {...props} />
    </>
  );
}

function MeasurePicker({
  label,
  text,
  onChange,
}: {
  label: string;
  text: string;
  onChange: (text: string, next: Measure, old?: Measure) => void;
}) {
  const columns = useSurroundings().columns ?? [];
  const reading = useReading(text);
  const measure = reading?.measure;
  if (text && !measure) return null;
  const numbers = columns.filter(({ type }) => phrases.kindOf(type) === "number");
  const fitting = (name: string) =>
    (["sum", "average"].includes(name) ? numbers : columns).map((c) => c.name);
  function change(name: string, wanted = "") {
    const column = fitting(name).includes(wanted)
      ? wanted
      : ((numbers.at(-1) ?? columns[0])?.name ?? "");
    const next = { function: name, column: phrases.needsColumn(name) ? column : "" };
    written.set(phrases.writeMeasure(next), { measure: next });
    onChange(phrases.writeMeasure(next), next, measure);
  }
  return (
    <div className="picker test">
      <Select
        label={`${label}: function`}
        problems={[]}
        value={measure?.function ?? ""}
        options={Object.keys(catalog.phrases.measures)}
        onChange={(name) => change(name, measure?.column)}
      />
      {measure && phrases.needsColumn(measure.function) && (
        <Select
          label={`${label}: column`}
          problems={[]}
          value={measure.column}
          options={fitting(measure.function)}
          onChange={(column) => change(measure.function, column)}
        />
      )}
    </div>
  );
}

export function OneMeasure(props: WidgetProps) {
  return (
    <>
      <MeasurePicker
        label={props.label}
        text={asText(props.value)}
        onChange={(text) => props.onChange(text)}
      />
      <Expression {...props} />
    </>
  );
}

export function Measures(props: WidgetProps) {
  const [given, onPairs] = usePairs(props);
  const pairs: Pair[] = given.length ? given : [["", ""]];
  const { followColumn } = useSurroundings();
  // A name that was made for the old function would mislead about the new one.
  function pick(index: number, text: string, next: Measure, old?: Measure) {
    const [name = ""] = pairs[index] ?? [];
    const others = pairs.filter((_, n) => n !== index).map(([each]) => each);
    const isOwn = name && !(old && name === phrases.nameOfMeasure(old));
    const wanted = isOwn ? name : phrases.freeColumn(phrases.nameOfMeasure(next), others);
    const follow = followColumn?.(name);
    onPairs(pairs.with(index, [wanted, text]));
    follow?.(wanted);
  }
  return (
    <Pairs
      {...{ ...props, pairs, onPairs }}
      noun="a column"
      layout="measure"
      above={([, value], label, index) => (
        <MeasurePicker
          label={label}
          text={asText(value)}
          onChange={(...all) => pick(index, ...all)}
        />
      )}
      cell={(value, onChange, label, problems) => (
        <Editor
          language="sql"
          label={`${label}: expression`}
          value={asText(value)}
          hint="or an expression"
          invalid={problems.length > 0}
          onChange={onChange}
        />
      )}
    />
  );
}

/** A key is picked from the columns and their periods, until a part of it has to be written. */
export function Grouping(props: WidgetProps) {
  const [computing, setComputing] = useState(false);
  const { columns } = useSurroundings();
  const readingOf = useReadings();
  const [read, write] = listOrMapping(phrases.asSql);
  const pairs = read(props.value);
  const isPicked = ([name, text]: Pair) =>
    text === phrases.asSql(name) ||
    readingOf(asText(text))?.operand?.period === name.replace(/_\d+$/, "");
  if (computing || !pairs.every(isPicked)) return <Selection {...props} />;

  const { operand, options, describe } = operandOptions(columns ?? []);
  const names = pairs.map(([name]) => name);
  function change(items: string[]) {
    const next = items.map((item): Pair => {
      const { column, period } = operand(item);
      const text = phrases.writeOperand({ column, period });
      written.set(text, { operand: { column, period } });
      return (
        pairs.find(([name]) => name === item) ?? [
          period ? phrases.freeColumn(period, names) : column,
          text,
        ]
      );
    });
    props.onChange(write(next));
  }
  const typed = (key: string) => {
    const column = columns?.find(({ name }) => name === key);
    return column ? `${key} · ${typeOf(column)}` : describe(key);
  };
  return (
    <>
      {columns || props.value instanceof Map ? (
        <Chips
          label={props.label}
          problems={props.problems}
          items={names}
          noun="a column"
          known={{ options, describe: typed }}
          onChange={change}
        />
      ) : (
        <Columns {...props} />
      )}
      <button type="button" className="adder" onClick={() => setComputing(true)}>
        <Plus /> Use expressions
      </button>
    </>
  );
}
