import { Fragment } from "react";
import { size } from "../size";
import { digits, duration, sentence } from "./format";
import { Status } from "./Status";
import type { Job, Run } from "./state";

/** The engine's counters read as words; the user's keep their spelling. */
const counterLabel = (group: string, name: string) => (group === "engine" ? sentence(name) : name);

export function Jobs({ run }: { run: Run }) {
  return (
    <div className="grid job-cards">
      {run.jobs.map((job) => (
        <JobCard key={job.name} job={job} />
      ))}
    </div>
  );
}

function JobCard({ job }: { job: Job }) {
  const groups = Object.entries(job.counters).filter(([, each]) => Object.keys(each).length);
  return (
    <section className="card flush" aria-label={`Job ${job.name}`}>
      <div className="card-head">
        <h2 className="grow truncate">{job.name}</h2>
        {!job.reused && !!job.seconds && (
          <span className="muted small">{duration(job.seconds)}</span>
        )}
        <Status status={job.status} label={job.reused && "Reused"} />
      </div>
      <div className="card-body stack tight">
        {job.why_run && (
          <p className="muted small">
            It ran because {job.why_run}.
            {!!job.bytes_reused &&
              ` Its results for ${size(job.bytes_reused)} of input were reused.`}
          </p>
        )}
        {groups.length === 0 && <p className="muted small">Nothing counted.</p>}
        {groups.map(([group, counters]) => (
          <div key={group}>
            <h3 className="eyebrow">
              {group}
              {job.rounds.length > 1 && `, summed over ${job.rounds.length} rounds`}
            </h3>
            <dl className="counters">
              {Object.entries(counters).map(([name, value]) => (
                <Fragment key={name}>
                  <dt>{counterLabel(group, name)}</dt>
                  <dd>{digits(value)}</dd>
                </Fragment>
              ))}
              {group === "engine" && !!job.shuffled?.records && (
                <>
                  <dt>Shuffled</dt>
                  <dd>
                    {digits(job.shuffled.records)}{" "}
                    <span className="muted">({size(job.shuffled.bytes ?? 0)})</span>
                  </dd>
                </>
              )}
            </dl>
          </div>
        ))}
      </div>
    </section>
  );
}
