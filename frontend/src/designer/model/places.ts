// Where an input is, or where an output goes, when that is not a dataset.

import { asText, type Json, type Obj } from "./json";

const OF_TABLES = ["table", "query", "mode", "replace_by"];

export const inS3 = (input: Json | undefined) =>
  /^s3[an]?:\/\//i.test(asText(input instanceof Map ? input.get("path") : input));

/** Whether a setting means anything for a connection that has tables, or for one that has files. */
export const fits = (key: string, hasTables: boolean) =>
  hasTables ? key !== "path" : !OF_TABLES.includes(key);

/** The settings with another connection, less those that wouldn't fit it. */
export function withConnection(settings: Obj, name: string, hasTables: boolean): Obj {
  const kept = [...settings].filter(([key]) => key !== "connection" && fits(key, hasTables));
  return new Map([["connection", name], ...kept]);
}
