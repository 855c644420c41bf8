import { plural } from "./format";
import { LineChart } from "./LineChart";
import type { Job, Run } from "./state";

/** A chart for each counter, since a loop's counters seldom share a scale. */
export function Rounds({ run }: { run: Run }) {
  return run.jobs
    .filter((job) => job.rounds.length)
    .map((job) => <Loop key={job.name} job={job} />);
}

function Loop({ job }: { job: Job }) {
  const names = [...new Set(job.rounds.flatMap(Object.keys))];
  const points = (name: string) =>
    job.rounds
      .map((counters, index) => ({
        x: index,
        label: `round ${index + 1}`,
        text: counters[name] ?? "0",
      }))
      .filter((point) => Number.isFinite(Number(point.text)));
  return (
    <section className="card flush" aria-label={`Rounds of ${job.name}`}>
      <div className="card-head">
        <h2>{job.name}</h2>
        <span className="muted small">{plural(job.rounds.length, "round")}</span>
      </div>
      <div className="card-body grid round-charts">
        {names.length === 0 && (
          <p className="muted">Add a counter step to the loop to chart it here.</p>
        )}
        {names.map((name) => (
          <figure key={name}>
            <figcaption className="label">{name}</figcaption>
            <LineChart title={`${name} by round`} points={points(name)} />
          </figure>
        ))}
      </div>
    </section>
  );
}
