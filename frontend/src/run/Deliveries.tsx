import { Status } from "./Status";
import type { Run } from "./state";

const LABELS: Record<string, string> = {
  succeeded: "Delivered",
  running: "Delivering",
  dependency_failed: "Not sent",
};

export function Deliveries({ run }: { run: Run }) {
  if (!run.deliveries.length) return null;
  return (
    <section className="card checks" aria-label="Deliveries">
      <ul>
        {run.deliveries.map(({ output, where, status, error }) => (
          <li key={output}>
            <Status status={status} label={LABELS[status]} />
            <span className="grow">
              <strong>{output}</strong> <span className="muted">to</span> {where}
              {status === "dependency_failed" && <span className="muted">, as its job failed</span>}
              {error && error !== run.cause?.text && <div className="small lines">{error}</div>}
            </span>
          </li>
        ))}
      </ul>
    </section>
  );
}
