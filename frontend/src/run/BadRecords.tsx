import { digits, plural } from "./format";
import { isActive, type Job, type Run } from "./state";

const setAside = (job: Job) => Number(job.counters.engine?.bad_records ?? 0);

/** Results that lack records must not pass for whole ones. */
export function SetAside({ run, onOutput }: { run: Run; onOutput: (name: string) => void }) {
  const jobs = run.jobs.filter((job) => setAside(job) && job.status !== "failed");
  if (!jobs.length) return null;
  return (
    <section className="notice warning stack tight" aria-label="Records set aside">
      {jobs.map((job) => (
        <div className="row" key={job.name}>
          <span className="grow">
            <strong>{job.name}</strong> set {plural(setAside(job), "bad record")} aside
            {isActive(run) && " so far"}, so its results leave {setAside(job) === 1 ? "it" : "them"}{" "}
            out.
          </span>
          {run.outputs.some(({ name }) => name === `${job.name}_rejects`) && (
            <button
              type="button"
              className="button small"
              onClick={() => onOutput(`${job.name}_rejects`)}
            >
              See why
            </button>
          )}
        </div>
      ))}
    </section>
  );
}

/** What failed jobs had met before they stopped, by reason. */
export function BadRecordsMet({ run }: { run: Run }) {
  // A single one is quoted by the failure itself.
  const jobs = run.jobs.filter((job) => job.bad_records.reduce((n, g) => n + g.count, 0) > 1);
  return jobs.map((job) => (
    <section key={job.name} className="card flush" aria-label={`Bad records of ${job.name}`}>
      <div className="card-head">
        <h2>Bad records that {job.name} met before it stopped</h2>
      </div>
      <ul className="plain bad-records">
        {job.bad_records.map(({ reason, count, examples }) => (
          <li key={reason}>
            <strong>{digits(count)} ×</strong> {reason}
            <pre className="lines">{examples.join("\n")}</pre>
          </li>
        ))}
      </ul>
    </section>
  ));
}
