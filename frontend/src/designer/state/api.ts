import type { Column, PlanSummary as Plan } from "../../schema";
import { asObj, asText, fromPlain, parse, stringify } from "../model/json";
import type { Profile } from "../model/offers";
import type { Reading } from "../model/phrases";
import { page } from "./page";
import { getState, setState } from "./store";

export type { Column, StageSummary as Stage } from "../../schema";

export interface Problem {
  path: (string | number)[];
  where: string;
  message: string;
}

export interface Description {
  problems: Problem[];
  warnings: string[];
  inputs: Record<string, Column[]>;
  jobs: Record<
    string,
    {
      columns: (Column[] | null)[];
      outputs: Record<string, Column[]>;
      chained: { index: number; step: unknown }[];
    }
  >;
  /** The library's file of each chain that the workflow includes. */
  chains: Record<string, string>;
  plan: Plan | null;
  /** By the text of each expression. */
  readings?: Record<string, Reading>;
}

export interface Table {
  columns: Column[];
  rows: (string | null)[][];
  count: number;
  profiles?: Profile[];
  /** Whether a run could give other rows. */
  sampled?: boolean;
}

export interface Preview {
  in?: Table | null;
  out?: Table | null;
  notes?: string[];
  error?: string | null;
  needs_code?: boolean;
  printed?: string;
  /** For an input: the log format that its lines have. */
  preset?: string | null;
  /** For a join: our rows, those that have a match, and the most matches of one. */
  matches?: { rows: number; matched: number; most: number } | null;
}

export interface Dataset {
  name: string;
  url: string;
}

export interface Connection {
  id: number;
  name: string;
  url: string;
  has_tables: boolean;
  writable: boolean;
  /** For S3, what every address in it starts with. */
  root: string;
}

/** `status` is 0 when the server could not be reached. */
export class Refusal extends Error {
  constructor(
    message: string,
    readonly status: number,
  ) {
    super(message);
  }
}

/** Whether the same request may succeed later, once the server or the sign-in is back. */
export const isOutage = (error: unknown) =>
  error instanceof Refusal && ([0, 401].includes(error.status) || error.status >= 500);

export const messageOf = (error: unknown) => (error instanceof Error ? error.message : `${error}`);

type Body = Record<string, unknown>;

function encode(body: Body): string {
  const entries = Object.entries(body);
  return stringify(new Map(entries.map(([key, v]) => [key, v instanceof Map ? v : fromPlain(v)])));
}

async function send(method: string, path: string, body?: Body): Promise<string> {
  const token = document.querySelector<HTMLMetaElement>("meta[name=csrf-token]")?.content ?? "";
  // Signing in again in another tab renews the cookie, but not this page.
  const renewed = document.cookie.match(/(?:^|; )\w*csrf\w*=([^;]+)/)?.[1];
  const headers = { "Content-Type": "application/json", "X-CSRFToken": renewed ?? token };
  let response: Response;
  let text: string;
  try {
    response = await fetch(page.urls.api + path, { method, headers, body: body && encode(body) });
    text = await response.text();
  } catch {
    throw new Refusal("The server can't be reached.", 0);
  }
  const signedOut = response.status === 401;
  if (signedOut !== getState().signedOut) setState({ signedOut });
  if (signedOut) throw new Refusal("Your sign-in has expired.", response.status);
  if (response.ok) return text;
  const isJson = response.headers.get("Content-Type")?.includes("json");
  const detail = isJson ? JSON.parse(text).detail : `The server answered ${response.status}.`;
  throw new Refusal(detail, response.status);
}

export const call = async <T>(method: string, path: string, body?: Body): Promise<T> =>
  JSON.parse(await send(method, path, body));

/** For answers whose key order and numbers matter, which JSON.parse would spoil. */
export const callForValue = async (method: string, path: string, body?: Body) =>
  asObj(parse(await send(method, path, body)));

export async function callForDocument(method: string, path: string, body?: Body) {
  const answer = await callForValue(method, path, body);
  return { doc: asObj(answer.get("document")), version: Number(asText(answer.get("version"))) };
}
