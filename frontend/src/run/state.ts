import { useEffect, useState } from "react";
import type { LiveRun as Run } from "../schema";
import { get } from "./api";

export type {
  Attempt as Task,
  Column,
  LiveJob as Job,
  LiveRun as Run,
  OutputOut as Output,
  PlanSummary as Plan,
  StageSummary as Stage,
} from "../schema";

/** Text, to keep every digit. */
export type Counters = Record<string, string>;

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
