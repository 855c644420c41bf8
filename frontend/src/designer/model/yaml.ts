// Writes a document as YAML, which needs no server. Text is quoted unless it surely reads back.

import { type Json, type Obj, setIn, stringify } from "./json";

const UNPRINTABLE = /(?![ \n])[\p{C}\p{Z}]/gu;
const WORD = /^[\p{L}_][\p{L}\p{N}_. ]*$/u;
const LINE = /^[\p{L}$(]|^_+\p{L}|^\d+ +\S/u;
const MISREAD = /^(true|false|null|[_\d. ]*)$|: | #|[: ]$|\n/i;

function quoted(text: string): string {
  const code = (character: string) => character.codePointAt(0)?.toString(16).padStart(8, "0");
  return JSON.stringify(text).replace(UNPRINTABLE, (character) => `\\U${code(character)}`);
}

const isPrintable = (text: string) => text.search(UNPRINTABLE) < 0;
const isBare = (text: string, shape: RegExp) =>
  shape.test(text) && !MISREAD.test(text) && isPrintable(text);
const line = (text: string) => (isBare(text, LINE) ? text : quoted(text));

function isWord(value: Json): boolean {
  if (typeof value === "string") return isBare(value, WORD);
  return !(value instanceof Map || Array.isArray(value));
}

/** A scalar, or a short list or mapping of plain words, on one line. */
function inline(value: Json, indent: string): string | undefined {
  const word = (each: Json) => (typeof each === "string" ? each : stringify(each));
  const short = (text: string) => (text.length < 80 ? text : undefined);
  if (typeof value === "string") return line(value);
  if (Array.isArray(value)) {
    return value.every(isWord) ? short(`[${value.map(word).join(", ")}]`) : undefined;
  }
  if (!(value instanceof Map)) return stringify(value);
  if (value.size && (indent.length < 10 || ![...value].flat().every(isWord))) return undefined;
  return short(`{${[...value].map(([key, item]) => `${key}: ${word(item)}`).join(", ")}}`);
}

/** What follows a key's colon or an item's dash. */
function rest(value: Json, indent: string): string {
  if (typeof value === "string" && /^\S.*\n(?!\n*$)|^\S.*\n$/.test(value)) {
    if (isPrintable(value) && !/\n\s*\n$|\n +$/.test(value)) {
      const lines = value.replace(/\n$/, "").replace(/^(?=.)/gm, indent);
      return ` ${value.endsWith("\n") ? "|" : "|-"}\n${lines}\n`;
    }
  }
  const text = inline(value, indent);
  return text === undefined ? `\n${block(value, indent)}` : ` ${text}\n`;
}

function block(value: Json, indent: string): string {
  const inner = `${indent}  `;
  // YAML takes a key of over 1,024 characters only after a question mark.
  const asKey = (text: string) => (text.length > 1000 ? `? ${text}\n${indent}` : text);
  const entry = ([key, item]: [string, Json]) =>
    `${indent}${asKey(line(key))}:${rest(item, inner)}`;
  const item = (each: Json) => `${indent}-${rest(each, inner).replace(/^\n +/, " ")}`;
  return (Array.isArray(value) ? value.map(item) : [...(value as Obj)].map(entry)).join("");
}

export const withoutLayout = (doc: Obj) => setIn(doc, ["layout"], undefined);

export const toYaml = (doc: Obj) => block(withoutLayout(doc), "") || "{}\n";
