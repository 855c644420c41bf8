import { address } from "./api";
import { Empty } from "./Empty";
import type { Run } from "./state";

export function Log({ run }: { run: Run }) {
  if (run.log.length === 0) {
    return (
      <Empty title="Nothing logged">What Python and Streaming steps print appears here.</Empty>
    );
  }
  return (
    <section className="card flush" aria-label="Log">
      <div className="card-head">
        <h2>Log</h2>
        <a className="button small" href={address(`${run.id}/log`)} download={`run-${run.id}.log`}>
          Download
        </a>
      </div>
      <dl className="log">
        {run.log.map((entry) => (
          <div key={entry.id}>
            <dt className="truncate">{entry.job}</dt>
            <dd>{entry.text.trimEnd()}</dd>
          </div>
        ))}
      </dl>
    </section>
  );
}
