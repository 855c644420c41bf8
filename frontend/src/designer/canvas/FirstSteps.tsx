import { Database, Plus } from "lucide-react";
import { inputNames, jobsOf } from "../model/workflow";
import { Questions } from "../preview/Questions";
import { addInput, addJob } from "../state/commands";
import { page } from "../state/page";
import { useDesigner } from "../state/store";

const OFFERED = 6;

/** What to do next, while the canvas has no job. */
export function FirstSteps() {
  const hasJobs = useDesigner(({ doc }) => jobsOf(doc).length > 0);
  const input = useDesigner(({ doc }) => inputNames(doc)[0]);
  const datasets = useDesigner((state) => state.datasets);
  if (hasJobs || !page.canEdit) return null;
  if (input !== undefined) {
    return (
      <div className="first-steps next">
        <Questions input={input} />
        <p>Click a column below to count, filter or sort by it. Or build a chain of steps:</p>
        <button type="button" className="button primary small" onClick={() => addJob()}>
          <Plus /> Add a job
        </button>
      </div>
    );
  }
  return (
    <div className="first-steps empty">
      <h2>Start with a dataset</h2>
      <p>Jobs read its rows, change them step by step, and write outputs.</p>
      <div className="row">
        {datasets.slice(0, OFFERED).map(({ name }) => (
          <button key={name} type="button" className="button" onClick={() => addInput(name)}>
            <Database /> {name}
          </button>
        ))}
        {datasets.length > OFFERED && (
          <button type="button" className="button" onClick={() => addInput()}>
            Another dataset…
          </button>
        )}
        <a className="button quiet" href={page.urls.datasets}>
          <Plus /> Upload files
        </a>
      </div>
    </div>
  );
}
