// What the engine declares about its steps. The palette and every form are made from it.

import { asList, asObj, asText, fromPlain, type Json, type Obj, obj } from "./json";

export interface Schema {
  label?: string;
  description?: string;
  default?: unknown;
  enum?: unknown[];
  type?: string;
  anyOf?: Schema[];
  properties?: Record<string, Schema>;
  required?: string[];
  "x-widget"?: string;
  /** The values that other settings must have for this one to be offered. */
  "x-when"?: Record<string, string>;
}

export type Phase = "map" | "shuffle" | "output";

export interface StepKind {
  kind: string;
  phase: Phase;
  code: boolean;
  help: string;
  shorthand: string | null;
  bare: boolean;
  example: unknown;
  schema: Schema;
}

export const catalog = {
  steps: [] as StepKind[],
  types: [] as string[],
  functions: [] as { name: string; kind: string }[],
  input: {} as Schema,
  phrases: {} as Record<"periods" | "measures" | "tests", Record<string, string>>,
  /** The words that need quotes to be a column's name. */
  reserved: [] as string[],
};

/** A step with its settings spelled out, however it was written. */
export interface Step {
  kind: string;
  declared: StepKind | undefined;
  settings: Obj;
}

export function readStep(written: Json | undefined): Step {
  const [kind, value] = [...asObj(written)][0] ?? [asText(written), null];
  const declared = catalog.steps.find((each) => each.kind === kind);
  const alone = value !== null && (declared?.bare || !(value instanceof Map));
  const key = declared?.shorthand;
  return { kind, declared, settings: alone && key ? obj({ [key]: value }) : asObj(value) };
}

export function writeStep({ kind, declared, settings }: Step): Obj {
  const main = declared?.shorthand ? settings.get(declared.shorthand) : undefined;
  if (declared?.bare) return obj({ [kind]: main ?? obj() });
  const alone = main !== undefined && settings.size === 1 && !(main instanceof Map);
  return obj({ [kind]: alone ? main : settings });
}

export const exampleOf = (declared: StepKind) =>
  readStep(obj({ [declared.kind]: fromPlain(declared.example) })).settings;

export const choicesOf = (schema: Schema): string[] =>
  (schema.enum ?? schema.anyOf?.flatMap((each) => each.enum ?? []) ?? [])
    .filter((choice) => choice !== null)
    .map(String);

export function widgetOf(schema: Schema | undefined): string {
  if (!schema) return "json";
  if (schema["x-widget"]) return schema["x-widget"];
  if (choicesOf(schema).length) return "choice";
  const type = schema.type ?? schema.anyOf?.[0]?.type ?? "";
  const byType: Record<string, string> = {
    string: "text",
    boolean: schema.default === null ? "choice" : "boolean",
    integer: "number",
    number: "number",
    array: "words",
    object: "types",
  };
  return byType[type] ?? "json";
}

export function settingsWith(declared: StepKind | undefined, widget: string): string[] {
  const properties = Object.entries(declared?.schema.properties ?? {});
  return properties.filter(([, schema]) => widgetOf(schema) === widget).map(([key]) => key);
}

/** Where a step can name other sources: in a setting, or in one within a group. */
export function sourcePaths(declared: StepKind | undefined): string[][] {
  const within = (schema: Schema | undefined): string[][] =>
    Object.entries(schema?.properties ?? {}).flatMap(([key, own]) =>
      widgetOf(own) === "source" ? [[key]] : within(own).map((path) => [key, ...path]),
    );
  return within(declared?.schema);
}

const inWords = (value: Json) =>
  value instanceof Map
    ? [...value.keys()].join(", ")
    : asList(value).map(asText).join(", ") || asText(value);

/** A step's settings in a few words, for its row on the canvas. */
export function summarise({ declared, settings }: Step): string {
  const parts = [...settings].map(([key, value]) => {
    const widget = widgetOf(declared?.schema.properties?.[key]);
    if (key === "description" || widget === "python" || widget === "boolean") return "";
    if (widget === "group") return `${key} ${[...asObj(value).values()].map(inWords).join(" ")}`;
    if (widget === "renames") return [...asObj(value)].map((pair) => pair.join(" → ")).join(", ");
    const text = inWords(value);
    if (widget === "number" && key.length > 1) return `${text} ${key}`;
    return text && ["by", "where", "unique", "across"].includes(key) && key !== declared?.shorthand
      ? `${key} ${text}`
      : text;
  });
  return asText(settings.get("description")) || parts.filter(Boolean).join(" · ");
}
