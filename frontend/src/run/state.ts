// The run as mrweb/runs/live.py gives it. Counters are text, to keep every digit.
import { useEffect, useState } from "react";
import { get } from "./api";

export type Counters = Record<string, string>;

export interface Job {
  name: string;
  status: string;
  fraction: number;
  counters: Record<string, Counters>;
  rounds: Counters[];
  link: string | null;
  error: string | null;
  reused: boolean | null;
  seconds: number | null;
  shuffled: { records: number; bytes: number } | null;
}

export interface Column {
  name: string;
  type: string;
}

export interface Output {
  name: string;
  job: string;
  format: string;
  rows: number;
  bytes: number;
  rejects: boolean;
  columns: Column[];
  download_url: string;
}

export interface Stage {
  id: number;
  kind: "scan" | "read" | "reduce";
  source: string;
  jobs: string[];
  bytes: number | null;
  text: string;
}

export interface Plan {
  stages: Stage[];
  jobs: Record<string, { from: string[]; join: string[]; after: string[]; outputs: string[] }>;
  reasons: { pass: string; applied: boolean; text: string }[];
  bytes_read: number;
  bytes_unmerged: number;
}

export interface Task {
  id: number;
  stage: number;
  number: number;
  jobs: string;
  round: number | null;
  attempt: number;
  worker: string;
  started: number;
  ended: number;
  bytes: number;
  outcome: string;
}

export interface Run {
  id: number;
  status: string;
  cancelling: boolean;
  started: number | null;
  seconds: number | null;
  obstacle: string;
  ahead: number;
  cause: { text: string; hint: string; job: string | null } | null;
  warnings: string[];
  plan: Plan | null;
  done: number;
  total: number;
  bytes_read: number;
  bytes_unmerged: number;
  jobs: Job[];
  outputs: Output[];
  tasks: Task[];
  max_tasks: number;
  log: { id: number; job: string; text: string }[];
}

export const isActive = (run: Run) => run.status === "queued" || run.status === "running";

/** Most runs are short, so the first polls come quickly and later ones slow down. */
const pause = (elapsed: number) => Math.min(1000, Math.max(80, elapsed / 15));

/** The run, kept current until it ends, and why the last poll failed if it did. */
export function useRun(first: Run): [Run, string] {
  const [run, setRun] = useState(first);
  const [trouble, setTrouble] = useState("");

  useEffect(() => {
    let stopped = false;
    const opened = performance.now();
    (async () => {
      let known = first;
      while (isActive(known) && !stopped) {
        await new Promise((wake) => setTimeout(wake, pause(performance.now() - opened)));
        try {
          const after = { task: known.tasks.at(-1)?.id, entry: known.log.at(-1)?.id };
          const next = await get<Run>(`${known.id}/live`, after);
          known = {
            ...next,
            tasks: known.tasks.concat(next.tasks),
            log: known.log.concat(next.log),
          };
          setRun(known);
          setTrouble("");
        } catch (error) {
          setTrouble((error as Error).message);
        }
      }
    })();
    return () => {
      stopped = true;
    };
  }, [first]);

  return [run, trouble];
}
