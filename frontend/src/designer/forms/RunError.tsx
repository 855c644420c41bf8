import { useEffect, useState } from "react";
import type { LiveRun } from "../../schema";
import { getIn, type Json, type Path, same } from "../model/json";
import { call, callForValue } from "../state/api";
import { useDesigner } from "../state/store";

// Read at once, since the address soon follows the selection.
const query = new URLSearchParams(location.search);

/** Why the run that led here failed at this step, for as long as the step is as it was then. */
export function RunError({ job, index, path }: { job: string; index: number; path: Path }) {
  const run =
    query.get("job") === job && query.get("step") === `${index + 1}` && Number(query.get("run"));
  const step = useDesigner(({ doc }) => getIn(doc, path));
  const [failure, setFailure] = useState<{ text?: string | null; doc: Json }>();
  useEffect(() => {
    if (!run) return;
    Promise.all([
      call<LiveRun>("GET", `runs/${run}/live`),
      callForValue("GET", `runs/${run}/document`),
    ]).then(
      ([{ jobs }, doc]) =>
        setFailure({ text: jobs.find(({ name }) => name === job.split("/")[0])?.error, doc }),
      () => undefined, // the run has been deleted
    );
  }, [run, job]);
  if (!failure?.text || !same(step, getIn(failure.doc, path))) return null;
  return (
    <section className="notice error" aria-label="Why the run failed">
      <strong>Run {run} failed here</strong>
      <p className="lines">{failure.text}</p>
    </section>
  );
}
