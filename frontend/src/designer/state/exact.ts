// "Run to here": the rows of a real run in place of the sample's, until the next edit or selection.

import type { LiveRun } from "../../schema";
import { call, messageOf, type Table } from "./api";
import { subjectOf } from "./checking";
import { page } from "./page";
import { getState, setState } from "./store";

export interface Exact {
  url?: string;
  /** From 0 to 1. */
  progress: number;
  table?: Table;
  error?: string;
}

const POLL_MS = 400;

export async function runToHere(): Promise<void> {
  const subject = subjectOf(getState());
  let shown: Exact = { progress: 0 };
  setState({ exact: shown });
  const isWanted = () => getState().exact === shown;
  function show(change: Partial<Exact>) {
    if (!isWanted()) return;
    shown = { ...shown, ...change };
    setState({ exact: shown });
  }
  try {
    const body = { document: getState().doc, ...subject };
    const { id, url, output } = await call<{ id: number; url: string; output: string }>(
      "POST",
      `designer/${page.id}/run-to`,
      body,
    );
    for (;;) {
      const run = await call<LiveRun>("GET", `runs/${id}/live`);
      show({ url, progress: run.total ? run.done / run.total : 0 });
      if (run.status === "succeeded") break;
      if (!["queued", "running"].includes(run.status)) {
        return show({ error: run.cause?.text ?? `The run was ${run.status}.` });
      }
      if (!isWanted()) return void (await call("POST", `runs/${id}/cancel`));
      await new Promise((resolve) => setTimeout(resolve, POLL_MS));
    }
    show({ table: await call<Table>("GET", `runs/${id}/outputs/${encodeURIComponent(output)}`) });
  } catch (error) {
    show({ error: messageOf(error) });
  }
}
