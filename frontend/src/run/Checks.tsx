import { CircleCheck, CircleX, TriangleAlert } from "lucide-react";
import { plural } from "./format";
import { isActive, type Run } from "./state";

const LOOKS = {
  failed: { Icon: CircleX, tone: "error" },
  warned: { Icon: TriangleAlert, tone: "warning" },
  passed: { Icon: CircleCheck, tone: "success" },
};
const WORST_FIRST = Object.keys(LOOKS);
/** More passed checks than this are folded away. */
const SHOWN_PASSES = 5;

export const checksOf = (run: Run) => run.jobs.flatMap((job) => job.checks);

export function Checks({ run, onOutput }: { run: Run; onOutput: (name: string) => void }) {
  const checks = checksOf(run).toSorted(
    (a, b) => WORST_FIRST.indexOf(a.status) - WORST_FIRST.indexOf(b.status),
  );
  if (!checks.length) return null;
  const passed = checks.filter((check) => check.status === "passed").length;
  const rows = checks.map(({ name, job, status, message, output }) => {
    const { Icon, tone } = LOOKS[status];
    return (
      <li key={`${job} ${name}`}>
        <span className={`badge ${tone}`}>
          <Icon size={13} /> {status}
        </span>
        <span className="grow">
          <strong>{name}</strong> <span className="muted">in {job}:</span> {message}
        </span>
        {output && !isActive(run) && (
          <button type="button" className="button small" onClick={() => onOutput(output)}>
            See the rows
          </button>
        )}
      </li>
    );
  });
  const shown = passed > SHOWN_PASSES ? checks.length - passed : checks.length;
  return (
    <section className="card checks" aria-label="Checks">
      <ul>{rows.slice(0, shown)}</ul>
      {shown < checks.length && (
        <details>
          <summary>{plural(passed, "check")} passed</summary>
          <ul>{rows.slice(shown)}</ul>
        </details>
      )}
    </section>
  );
}
