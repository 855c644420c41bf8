import { CircleAlert } from "lucide-react";
import { useState } from "react";
import { send } from "./api";
import { checksOf } from "./Checks";
import { plural } from "./format";
import type { Job, Run } from "./state";

const SHOWN_WARNINGS = 2;

/** The one cause of a failure, then whatever else the reader must know first. */
export function Notices({ run }: { run: Run }) {
  // A check's warning has its place among the checks.
  const warned = checksOf(run).flatMap(({ name, message }) => `${name} failed: ${message}`);
  const others = run.warnings.filter((text) => !warned.some((own) => text.includes(own)));
  const warnings = [...new Set(others)].map((text) => <li key={text}>{text}</li>);
  return (
    <>
      {run.obstacle && <p className="notice warning">{run.obstacle}</p>}
      {run.cause && <Cause run={run} text={run.cause.text} name={run.cause.job} />}
      {warnings.length > 0 && (
        <div className="notice warning">
          <ul className="plain">{warnings.slice(0, SHOWN_WARNINGS)}</ul>
          {warnings.length > SHOWN_WARNINGS && (
            <details>
              <summary>{plural(warnings.length - SHOWN_WARNINGS, "more warning")}</summary>
              <ul className="plain">{warnings.slice(SHOWN_WARNINGS)}</ul>
            </details>
          )}
        </div>
      )}
    </>
  );
}

function Cause({ run, text, name }: { run: Run; text: string; name: string | null }) {
  const job = run.jobs.find((each) => each.name === name);
  const others = run.jobs.filter((each) => each.status === "failed" && each !== job);
  const skipped = run.jobs.filter((each) => each.status === "dependency_failed");
  return (
    <section className="notice error cause" aria-label="Why it failed">
      <CircleAlert size={18} />
      <div className="grow stack tight">
        <Explanation text={text} />
        {run.cause?.hint && <p className="muted small">{run.cause.hint}</p>}
        {skipped.length > 0 && (
          <p className="muted small">Not run, for depending on a failed job: {names(skipped)}.</p>
        )}
        {others.length > 0 && (
          <details>
            <summary>Also failed: {names(others)}</summary>
            {others.map((other) => (
              <div className="row other-cause" key={other.name}>
                <div className="grow">
                  <Explanation text={other.error ?? ""} />
                </div>
                <Fix run={run} job={other} />
              </div>
            ))}
          </details>
        )}
      </div>
      <Fix run={run} job={job} />
    </section>
  );
}

const names = (jobs: Job[]) => jobs.map((job) => job.name).join(", ");

function Explanation({ text }: { text: string }) {
  const [first, ...rest] = text.split("\n");
  // What follows the advice is quoted: a record, a traceback or a script's output.
  const at = rest.findIndex((line) => /^(\s|The line: |Traceback)/.test(line));
  const [advice, quoted] = at < 0 ? [rest, []] : [rest.slice(0, at), rest.slice(at)];
  return (
    <div>
      <p className="cause-text">{first}</p>
      <p className="lines">{advice.join("\n")}</p>
      {quoted.length > 0 && <pre className="lines">{quoted.join("\n")}</pre>}
    </div>
  );
}

function Fix({ run, job }: { run: Run; job?: Job }) {
  const [{ busy, refusal }, setOutcome] = useState({ busy: false, refusal: "" });
  function setAside() {
    setOutcome({ busy: true, refusal: "" });
    send<{ url: string }>("POST", `../designer/runs/${run.id}/set-aside`).then(
      ({ url }) => location.assign(url),
      (error: Error) => setOutcome({ busy: false, refusal: error.message }),
    );
  }
  if (!job?.link) return null;
  return (
    <div className="stack tight">
      <a className="button small" href={`${job.link}&run=${run.id}`}>
        {job.link.includes("&step=") ? "Open the step" : "Open the job"}
      </a>
      {job.error?.includes("bad_records") && (
        <button type="button" className="button small" disabled={busy} onClick={setAside}>
          Set bad records aside and run again
        </button>
      )}
      {refusal && <p role="alert">{refusal}</p>}
    </div>
  );
}
