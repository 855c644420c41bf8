import { useEffect, useRef, useState } from "react";
import { size } from "../size";
import { outputPath } from "./api";
import { checksOf } from "./Checks";
import { Download } from "./Download";
import { Empty } from "./Empty";
import { plural, rounded } from "./format";
import { OutputChart } from "./OutputChart";
import { firstPageHeight, Rows } from "./Rows";
import { isActive, type Job, type Output, type Run } from "./state";
import { mayTrace, TraceLine } from "./Tracing";
import { UseAsDataset } from "./UseAsDataset";

/** Bad records come last, and only if there are any. */
export const shownOutputs = (run: Run) =>
  run.outputs
    .filter((output) => output.rows || !output.rejects)
    .sort((a, b) => Number(a.rejects) - Number(b.rejects));

export function Results({ run, canEdit }: { run: Run; canEdit: boolean }) {
  if (isActive(run)) return <Empty title="Not yet">Results appear when the run ends.</Empty>;
  const outputs = shownOutputs(run);
  if (outputs.length === 0) {
    return (
      <Empty title="No results">
        {run.status === "succeeded"
          ? "No job of this workflow has an output. Add an output step where you want to see rows."
          : "Only jobs that succeed publish their outputs."}
      </Empty>
    );
  }
  const jump = (name: string) => document.getElementById(`output-${name}`)?.scrollIntoView();
  return (
    <>
      {outputs.length > 3 && (
        <nav className="row" aria-label="Outputs">
          {outputs.map(({ name }) => (
            <button key={name} type="button" className="button small" onClick={() => jump(name)}>
              {name}
            </button>
          ))}
        </nav>
      )}
      {mayTrace() && <TraceLine run={run.id} />}
      {outputs.map((output, index) => (
        <OutputCard
          key={output.name}
          run={run}
          output={output}
          canEdit={canEdit}
          eager={index < 4}
        />
      ))}
    </>
  );
}

interface CardProps {
  run: Run;
  output: Output;
  canEdit: boolean;
  eager: boolean;
  /** Whether it stands on the page that follows the latest success. */
  isLatest?: boolean;
}

export function OutputCard(props: CardProps) {
  const { run, output, isLatest = false } = props;
  const mayFollow = run.workflow !== null && run.status === "succeeded";
  const path = outputPath(run.id, output.name);
  const [card, near] = useNearScreen(props.eager);
  const check = checksOf(run).find((each) => each.output === output.name);
  const job = run.jobs.find((each) => each.name === output.job);
  return (
    <section
      ref={card}
      id={`output-${output.name}`}
      className="card output"
      aria-label={output.name}
    >
      <div className="card-head">
        <div className="row grow">
          <h2>{output.name}</h2>
          {output.rejects && (
            <span className="badge warning">{check ? "Offending rows" : "Bad records"}</span>
          )}
          {output.workbook && <span className="badge">Sheet of {output.workbook}.xlsx</span>}
          <span className="muted small">
            {check && check.offending > output.rows && "the first "}
            {plural(output.rows, "row")} · {size(output.bytes)} of {output.format} · job{" "}
            {output.job}
          </span>
        </div>
        <div className="actions">
          {mayFollow && !isLatest && (
            <a
              className="button small quiet"
              title="An address that always has this output of the latest success"
              href={`/runs/latest/${run.workflow}/${encodeURIComponent(output.name)}/`}
            >
              Latest
            </a>
          )}
          {props.canEdit && <UseAsDataset name={output.name} {...{ path, mayFollow, isLatest }} />}
          <Download output={output} />
        </div>
      </div>
      <div className="output-body" style={near ? undefined : { height: firstPageHeight(output) }}>
        {near && <Rows run={run.id} path={path} output={output} />}
        {near && !output.rejects && (
          <OutputChart path={path} output={output} canEdit={props.canEdit} />
        )}
      </div>
      {job && !output.rejects && <JobFigures job={job} />}
    </section>
  );
}

/** A job's own counters, named as the job's. Summed over a loop's rounds, they would mislead. */
function JobFigures({ job }: { job: Job }) {
  const last = job.rounds.at(-1);
  const own = Object.entries(job.counters.user ?? {}).filter(([name]) => !(last && name in last));
  const line = (title: string, counters: [string, string][]) => (
    <div className="output-counters">
      <span className="muted">{title}</span>
      {counters.map(([name, value]) => (
        <span key={name} title={value}>
          {name}
          <strong>{rounded(value)}</strong>
        </span>
      ))}
    </div>
  );
  return (
    <>
      {last && line(`The loop ended after round ${job.rounds.length}`, Object.entries(last))}
      {own.length > 0 && line(`Counted in all of job ${job.name}`, own)}
    </>
  );
}

/** A run may have hundreds of outputs, and each table is a query. */
function useNearScreen(already: boolean) {
  const element = useRef<HTMLElement>(null);
  const [near, setNear] = useState(already);
  useEffect(() => {
    if (near || !element.current) return;
    const observer = new IntersectionObserver(
      (entries) => setNear(entries.some((entry) => entry.isIntersecting)),
      { rootMargin: "600px" },
    );
    observer.observe(element.current);
    return () => observer.disconnect();
  }, [near]);
  return [element, near] as const;
}
