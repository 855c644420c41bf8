import { useRef } from "react";
import { size } from "../size";
import { duration, plural } from "./format";
import { Graph } from "./Graph";
import { isActive, type Run } from "./state";

export function Overview({ run }: { run: Run }) {
  if (!run.plan && !isActive(run)) return null;
  return (
    <section className="card flush" aria-label="Overview">
      {isActive(run) && <Progress run={run} />}
      {run.plan && (
        <div className="overview">
          <Graph plan={run.plan} jobs={run.jobs} />
          <Figures run={run} />
        </div>
      )}
    </section>
  );
}

function Progress({ run }: { run: Run }) {
  const left = useSecondsLeft(run);
  const fraction = run.total ? run.done / run.total : 0;
  const reading = run.done < run.total;
  let text = `${size(run.done)} of ${size(run.total)} read`;
  if (run.status === "queued") {
    text = run.ahead ? `Waiting behind ${plural(run.ahead, "run")}` : "Waiting for a worker";
  } else if (!run.total) {
    text = run.plan ? "Starting" : "Planning";
  } else if (!reading) {
    const left = run.jobs.filter((job) => ["waiting", "ready", "running"].includes(job.status));
    text = `All ${size(run.total)} read; ${plural(left.length, "job")} still to finish`;
  }
  return (
    <div className="run-progress">
      <div className="row">
        {reading && <strong>{Math.floor(fraction * 100)}%</strong>}
        <span className="muted grow">{text}</span>
        {left !== null && (
          <span className="muted">
            about {left < 59 ? `${Math.ceil(left)} s` : duration(Math.ceil(left))} left
          </span>
        )}
      </div>
      <progress
        className={reading ? "progress" : "progress unmeasured"}
        aria-label="Progress"
        value={fraction}
      />
    </div>
  );
}

/**
 * From the pace of the last half minute, since stages go at different speeds. One small task that
 * ends early says nothing of the others, so it takes some steps of progress, and a recent one.
 */
function useSecondsLeft({ seconds, done, total }: Run) {
  const seen = useRef<{ seconds: number; done: number }[]>([]).current;
  if (!seconds || !done || done >= total) return null;
  if (seen.at(-1)?.done !== done) seen.push({ seconds, done });
  const [since, last] = [
    seen.findLast((each) => each.seconds < seconds - 30) ?? seen[0],
    seen.at(-1),
  ];
  if (!since || !last || seen.length < 4 || done - since.done < total / 100) return null;
  const watched = last.seconds - since.seconds;
  if (watched < 2 || seconds - last.seconds > watched / 2) return null;
  return ((total - done) * watched) / (done - since.done);
}

function Figures({ run }: { run: Run }) {
  const planned = isActive(run) || !(run.bytes_unmerged || run.bytes_reused);
  const { bytes_read: read, bytes_unmerged: unmerged } = (planned && run.plan) || run;
  const count = (status: string) => run.jobs.filter((job) => job.status === status).length;
  const reused = run.jobs.filter((job) => job.reused).length;
  return (
    <dl className="stats figures">
      <div>
        <dt>{isActive(run) ? "Running for" : "Took"}</dt>
        <dd>{duration(run.seconds ?? 0)}</dd>
      </div>
      <div>
        <dt>Jobs succeeded</dt>
        <dd>
          {count("succeeded")} <small>of {run.jobs.length}</small>
          {reused > 0 && <small>, {reused} reused</small>}
        </dd>
      </div>
      <div>
        <dt>{planned ? "To read" : "Read"}</dt>
        <dd>{size(read)}</dd>
      </div>
      {run.bytes_reused > 0 && (
        <div>
          <dt>Reused</dt>
          <dd className="saved" title="Earlier runs had parsed this much of the input already">
            {size(run.bytes_reused)}
          </dd>
        </div>
      )}
      <div>
        <dt>Merging {planned ? "saves" : "saved"}</dt>
        {unmerged > read ? (
          <dd className="saved" title={`Unmerged, the jobs would read ${size(unmerged)}`}>
            {size(unmerged - read)} <small>{Math.round((1 - read / unmerged) * 100)}%</small>
          </dd>
        ) : (
          <dd>
            <small>nothing</small>
          </dd>
        )}
      </div>
      {run.sandbox !== null && (
        <div>
          <dt>Code</dt>
          <dd>
            <small>{run.sandbox ? "confined" : "not confined"}</small>
          </dd>
        </div>
      )}
    </dl>
  );
}
