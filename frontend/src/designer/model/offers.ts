// What can be done with a column, going by its type and its values; and questions that fit a table.

import type { Column } from "../../schema";
import { obj } from "./json";
import {
  asSql,
  freeColumn,
  kindOf,
  labelOfOperand,
  type Operand,
  operandsOf,
  periodsOf,
  quote,
  writeOperand,
} from "./phrases";
import * as recipes from "./recipes";

export interface Profile {
  /** How many rows it describes. */
  rows: number;
  nulls: number;
  distinct: number;
  least: string | null;
  most: string | null;
  bins: number[] | null;
  commonest: [string, number][];
}

export interface Profiled {
  columns: Column[];
  profiles?: Profile[];
}

/** Either steps to add, or more offers to choose from. */
export interface Offer {
  label: string;
  recipe?: recipes.Recipe;
  offers?: Offer[];
}

const SEPARATORS = {
  comma: ",",
  semicolon: ";",
  space: " ",
  slash: "/",
  dash: "-",
  colon: ":",
  bar: "|",
  "@": "@",
  tab: "\t",
};
const TYPES = {
  Text: "varchar",
  "Whole number": "bigint",
  Number: "double",
  "Money, with two decimals": "decimal(18,2)",
  Date: "date",
  "Date and time": "timestamp",
  "True or false": "boolean",
};
const MOST_PARTS = 6;

const whole = (column: string): Operand => ({ column, period: "" });
const group = (label: string, offers: Offer[]): Offer[] =>
  offers.length ? [{ label, offers }] : [];

function summaries(column: Column, columns: Column[]): Offer[] {
  const { name } = column;
  const counts = periodsOf(column).map((period) => ({
    label: `Count by ${period}`,
    recipe: recipes.summary({ column: name, period }),
  }));
  if (counts.length) return counts;
  const keys = operandsOf(columns.filter((other) => other !== column));
  const by = (label: string, measure: string) =>
    group(label, [
      ...keys.map((key) => ({
        label: labelOfOperand(key),
        recipe: recipes.summary(key, { function: measure, column: name }),
      })),
      {
        label: "All rows together",
        recipe: recipes.summary(null, { function: measure, column: name }),
      },
    ]);
  return [
    { label: "Count by this column", recipe: recipes.summary(whole(name)) },
    { label: "Most common values", recipe: recipes.commonest(name) },
    ...(kindOf(column.type) === "number"
      ? [...by("Sum by", "sum"), ...by("Average by", "average")]
      : by("Count distinct by", "count of distinct")),
  ];
}

function splits({ name }: Column, texts: string[], free: (name: string) => string): Offer[] {
  return Object.entries(SEPARATORS).flatMap(([label, mark]) => {
    const parts = Math.min(
      MOST_PARTS,
      Math.max(0, ...texts.map((text) => text.split(mark).length)),
    );
    const columns = Array.from({ length: parts }, (_, n): [string, string] => [
      free(`${name}_${n + 1}`),
      `split_part(${asSql(name)}, ${quote(mark)}, ${n + 1})`,
    ]);
    return parts > 1 ? [{ label: `At each ${label}`, recipe: recipes.derive(...columns) }] : [];
  });
}

function extracts(column: Column, texts: string[], free: (name: string) => string): Offer[] {
  const [name, sql] = [column.name, asSql(column.name)];
  const derived = (label: string, wanted: string, expression: string) => ({
    label,
    recipe: recipes.derive([free(wanted), expression]),
  });
  if (kindOf(column.type) === "time") {
    return [
      ...periodsOf(column).map((period) =>
        derived(`The ${period}`, period, writeOperand({ column: name, period })),
      ),
      derived("The day of the week", "weekday", `dayname(${sql})`),
      ...(periodsOf(column).includes("hour")
        ? [derived("The hour of the day", "hour_of_day", `hour(${sql})`)]
        : []),
    ];
  }
  if (kindOf(column.type) !== "text") return [];
  const parsed = (label: string, as: string, shape: RegExp) => {
    const step = obj({ parse: obj({ column: name, as, prefix: `${name}_`, unmatched: "keep" }) });
    return texts.some((text) => shape.test(text)) ? [{ label, recipe: { steps: [step] } }] : [];
  };
  return [
    ...parsed("The parts of the URL", "url", /^(https?:\/)?\//),
    ...parsed("The browser and system", "user_agent", /^Mozilla\//),
    derived(
      "The first number",
      `${name}_number`,
      `try_cast(regexp_extract(${sql}, '-?\\d+(\\.\\d+)?') as double)`,
    ),
    derived("The first word", `${name}_word`, `regexp_extract(${sql}, '[\\pL\\pN]+')`),
    derived("The length", `${name}_length`, `length(${sql})`),
    { label: "A row for each word", recipe: { steps: [obj({ tokenize: obj({ column: name }) })] } },
  ];
}

/** In groups: answers, order, and changes to the column. */
export function offersFor({ columns, profiles }: Profiled, index: number): Offer[][] {
  const column = columns[index];
  if (!column) return [];
  const [name, kind] = [column.name, kindOf(column.type)];
  const texts = kind === "text" ? (profiles?.[index]?.commonest.map(([text]) => text) ?? []) : [];
  const free = (wanted: string) =>
    freeColumn(
      wanted,
      columns.map((each) => each.name),
    );
  const types = Object.entries(TYPES)
    .filter(([, type]) => type !== column.type.toLowerCase())
    .map(([label, type]) => ({ label, recipe: recipes.derive([name, `${asSql(name)}::${type}`]) }));
  return [
    summaries(column, columns),
    [
      { label: "Sort ascending", recipe: recipes.sort(name) },
      { label: "Sort descending", recipe: recipes.sort(name, "desc") },
      ...(kind === "number" || kind === "time"
        ? [{ label: kind === "time" ? "Latest rows" : "Top rows", recipe: recipes.largest(name) }]
        : []),
    ],
    [
      ...group("Split", splits(column, texts, free)),
      ...group("Extract", extracts(column, texts, free)),
      ...group("Change type", types),
      { label: "Drop", recipe: recipes.drop(name) },
    ],
  ];
}

const QUESTIONS = 6;
const FEW = 25;
const DAY_MS = 86_400_000;
const TELLING =
  /^(status|path|url|client|region|country|city|category|product|level|program|host)$/i;

/** A few questions that these columns can answer. */
export function questionsFor({ columns, profiles = [] }: Profiled): Offer[] {
  const known = columns
    .flatMap((column, n) =>
      profiles[n] ? [{ ...column, ...profiles[n], kind: kindOf(column.type) }] : [],
    )
    .filter(({ distinct }) => distinct > 1)
    .sort((a, b) => Number(TELLING.test(b.name)) - Number(TELLING.test(a.name)));
  const isCode = (name: string) => /(^|[_ ])(id|code|status|year|zip|port|pid|no)$/i.test(name);
  const labels = known.filter(
    (c) => ["text", "boolean"].includes(c.kind) || (c.kind === "number" && isCode(c.name)),
  );
  const few = labels.filter((c) => c.distinct <= FEW && c.distinct < c.rows);
  const many = labels.filter((c) => c.distinct > FEW && c.distinct < 0.9 * c.rows);
  const time = known.find((c) => c.kind === "time");
  const amount = known.findLast((c) => c.kind === "number" && !isCode(c.name));
  const days =
    (Date.parse(`${time?.most}`.slice(0, 10)) - Date.parse(`${time?.least}`.slice(0, 10))) / DAY_MS;
  const period = time && {
    column: time.name,
    period: days > 62 ? "month" : days < 1 ? "hour" : "day",
  };
  const sumBy = (key: Operand | undefined) =>
    key && amount
      ? [
          {
            label: `Total ${amount.name} by ${key.period || key.column}`,
            recipe: recipes.summary(key, { function: "sum", column: amount.name }),
          },
        ]
      : [];
  return [
    ...(period ? [{ label: `Rows per ${period.period}`, recipe: recipes.summary(period) }] : []),
    ...few
      .slice(0, 1)
      .map(({ name }) => ({ label: `Rows by ${name}`, recipe: recipes.summary(whole(name)) })),
    ...many
      .slice(0, 2)
      .map(({ name }) => ({ label: `Most common ${name}`, recipe: recipes.commonest(name) })),
    ...sumBy(period),
    ...sumBy(few[0] && whole(few[0].name)),
  ].slice(0, QUESTIONS);
}
