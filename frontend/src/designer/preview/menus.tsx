// The menus of a column and of a cell. Each choice adds ordinary steps.

import { ChevronLeft, ChevronRight } from "lucide-react";
import { type SubmitEvent, useEffect, useRef, useState } from "react";
import { type Offer, offersFor, type Profile } from "../model/offers";
import { isComparable, kindOf } from "../model/phrases";
import * as recipes from "../model/recipes";
import { equalNames } from "../model/workflow";
import type { Column, Table } from "../state/api";
import { applyRecipe, lookUp, renameColumn, type Side } from "../state/pointing";
import { useDesigner } from "../state/store";
import { count } from "../ui/format";
import { Popover } from "../ui/Popover";
import { Histogram, inFigures } from "./Profile";

/** The server cuts a cell's text here. */
const WHOLE_CELL = 10_000;

interface Props {
  anchor: DOMRect;
  table: Table;
  side: Side;
  column: number;
  row: number;
  onClose: () => void;
}

type Apply = (recipe: recipes.Recipe) => void;

interface Item {
  label: string;
  items?: Item[];
  act?: () => void;
}

const shown = (value: string | null) => (value === null ? "null" : value || "empty text");

function applying({ side, onClose }: Props): Apply {
  return (recipe) => {
    onClose();
    applyRecipe(side, recipe);
  };
}

function fieldsOf(event: SubmitEvent<HTMLFormElement>): string[] {
  event.preventDefault();
  return [...new FormData(event.currentTarget).values()].map(String);
}

function Items({ groups }: { groups: Item[][] }) {
  const [opened, setOpened] = useState<Item | null>(null);
  const list = useRef<HTMLDivElement>(null);
  // biome-ignore lint/correctness/useExhaustiveDependencies: each page takes the focus
  useEffect(() => list.current?.querySelector<HTMLElement>(".item:not(.back)")?.focus(), [opened]);
  return (
    <div className="items" ref={list}>
      {opened && (
        <button type="button" className="item back" onClick={() => setOpened(null)}>
          <ChevronLeft /> {opened.label}
        </button>
      )}
      {(opened?.items ? [opened.items] : groups).map((items) => (
        <div key={items[0]?.label}>
          {items.map((item) => (
            <button
              type="button"
              className="item"
              key={item.label}
              onClick={item.act ?? (() => setOpened(item))}
            >
              <span className="truncate">{item.label}</span> {item.items && <ChevronRight />}
            </button>
          ))}
        </div>
      ))}
    </div>
  );
}

function Values({ column, profile, apply }: { column: Column; profile: Profile; apply: Apply }) {
  const [chosen, setChosen] = useState<(string | null)[]>([]);
  const listed =
    isComparable(column.type) && !(profile.bins && profile.distinct > profile.commonest.length)
      ? profile.commonest
      : [];
  const values: [string | null, number][] = profile.nulls
    ? [[null, profile.nulls], ...listed]
    : listed;
  const toggle = (value: string | null) =>
    setChosen(
      chosen.includes(value) ? chosen.filter((other) => other !== value) : [...chosen, value],
    );
  const action = (label: string, make: typeof recipes.keep) => (
    <button
      type="button"
      className="button small"
      disabled={!chosen.length}
      onClick={() => apply(make(column, chosen))}
    >
      {label}
    </button>
  );
  if (!values.length) return null;
  return (
    <>
      <div className="values">
        {values.map(([value, times]) => (
          <label key={JSON.stringify(value)} title={shown(value)}>
            <i style={{ width: `${(100 * times) / profile.rows}%` }} />
            <input
              type="checkbox"
              checked={chosen.includes(value)}
              onChange={() => toggle(value)}
            />
            <span className={value ? "truncate" : "muted"}>{shown(value)}</span>
            <small>{times.toLocaleString("en")}</small>
          </label>
        ))}
      </div>
      <div className="row">
        {action("Keep ticked", recipes.keep)}
        {action("Exclude ticked", recipes.exclude)}
      </div>
    </>
  );
}

/** A range for numbers and times, and a search for text. */
function Narrowing({
  column,
  profile,
  apply,
}: {
  column: Column;
  profile?: Profile;
  apply: Apply;
}) {
  const kind = kindOf(column.type);
  function submit(event: SubmitEvent<HTMLFormElement>) {
    const [from = "", to = ""] = fieldsOf(event);
    if (from || to)
      apply(kind === "text" ? recipes.containing(column, from) : recipes.range(column, from, to));
  }
  const end = (label: string, usual: string | null | undefined) => (
    <input
      name={label}
      aria-label={label}
      step="any"
      type={kind === "time" ? "date" : "number"}
      placeholder={usual ?? label}
    />
  );
  if (kind === "other" || kind === "boolean") return null;
  return (
    <form className={`narrowing ${kind}`} onSubmit={submit}>
      {kind === "text" ? (
        <input
          name="text"
          aria-label="Text that it contains"
          placeholder="Contains…"
          autoComplete="off"
        />
      ) : (
        <>
          {end("From", profile?.least)} – {end("To", profile?.most)}
        </>
      )}
      <button type="submit" className="button small">
        {kind === "text" ? "Keep" : "Keep range"}
      </button>
    </form>
  );
}

export function ColumnMenu(props: Props) {
  const { anchor, table, side, column: index, onClose } = props;
  const datasets = useDesigner((state) => state.datasets);
  const preset = useDesigner((state) => state.preview?.answer.preset);
  const [renaming, setRenaming] = useState(false);
  const [refusal, setRefusal] = useState("");
  const [column, profile, apply] = [table.columns[index], table.profiles?.[index], applying(props)];
  if (!column) return null;
  const old = column.name;

  const itemOf = ({ label, recipe, offers }: Offer): Item => ({
    label,
    items: offers?.map(itemOf),
    act: recipe && (() => apply(recipe)),
  });
  const [answers = [], order = [], changes = []] = offersFor(table, index).map((offers) =>
    offers.map(itemOf),
  );
  if (preset) {
    const recipe = { steps: [recipes.presetStep(preset)] };
    answers.unshift(itemOf({ label: "Read the log's columns", recipe }));
  }
  const sources = datasets.map(({ name }) => ({
    label: name,
    act() {
      onClose();
      lookUp(side, name);
    },
  }));
  const more = [
    { label: "Look up in", items: sources },
    { label: "Rename", act: () => setRenaming(true) },
  ];

  function rename(event: SubmitEvent<HTMLFormElement>) {
    const name = fieldsOf(event)[0]?.trim() ?? "";
    if (table.columns.some((other) => other !== column && equalNames(other.name, name))) {
      return setRefusal(`There is a column named ${name} already.`);
    }
    onClose();
    if (name && name !== old) void renameColumn(side, old, name);
  }

  return (
    <Popover label={`Column ${old}`} {...{ anchor, onClose }}>
      <div className="column-menu">
        <Items groups={[answers, order, changes.toSpliced(-1, 0, ...more)]} />
        <div className="about-column">
          {renaming ? (
            <form className="narrowing text" onSubmit={rename}>
              <input
                name="name"
                aria-label="New name"
                defaultValue={old}
                autoComplete="off"
                ref={selectOnce}
              />
              <button type="submit" className="button small primary">
                Rename
              </button>
            </form>
          ) : (
            <h2 className="truncate">
              {old} <span className="type">{column.type}</span>
            </h2>
          )}
          {refusal && (
            <p className="error" role="alert">
              {refusal}
            </p>
          )}
          {profile && (
            <p className="muted">
              {inFigures(profile)}, in{" "}
              {table.sampled || profile.rows < table.count ? "a sample of " : ""}
              {count(profile.rows, "row")}
            </p>
          )}
          {profile?.bins && (
            <div>
              <Histogram bins={profile.bins} />
              <p className="ends muted">
                <span>{profile.least}</span> <span>{profile.most}</span>
              </p>
            </div>
          )}
          {profile && <Values {...{ column, profile, apply }} />}
          <Narrowing {...{ column, profile, apply }} />
        </div>
      </div>
    </Popover>
  );
}

function selectOnce(input: HTMLInputElement | null) {
  input?.focus();
  input?.select();
}

export function CellMenu(props: Props) {
  const { anchor, table, row, onClose } = props;
  const [column, value = null] = [table.columns[props.column], table.rows[row]?.[props.column]];
  if (!column) return null;
  const item = (verb: string, make: typeof recipes.keep) => ({
    label: `${verb} rows where ${column.name} is ${shown(value).slice(0, 200)}`,
    act: () => applying(props)(make(column, [value])),
  });
  const isUsable = value === null || (isComparable(column.type) && value.length < WHOLE_CELL);
  return (
    <Popover label="This value" {...{ anchor, onClose }}>
      {isUsable ? (
        <Items groups={[[item("Keep", recipes.keep), item("Exclude", recipes.exclude)]]} />
      ) : (
        <p className="hint">
          This value is too long or too nested to filter by. Use a filter step.
        </p>
      )}
    </Popover>
  );
}
