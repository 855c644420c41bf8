import { Check, Minus } from "lucide-react";
import { size } from "../../size";
import { problemsOf } from "../state/checking";
import { jobSelection, select, useDesigner } from "../state/store";
import { capitalise } from "../ui/format";

function Bar({
  label,
  bytes,
  of,
  tone,
}: {
  label: string;
  bytes: number;
  of: number;
  tone: string;
}) {
  return (
    <div>
      <dt>{label}</dt>
      <dd>
        {size(bytes)}
        <i className={tone} style={{ width: `${of ? (100 * bytes) / of : 0}%` }} />
      </dd>
    </div>
  );
}

export function Plan() {
  const plan = useDesigner((state) => state.description?.plan);
  const partial = useDesigner((state) => problemsOf(state).length > 0);
  if (!plan?.stages.length) return <p className="hint">The plan appears once a job is complete.</p>;
  const most = Math.max(plan.bytes_read, plan.bytes_unmerged);
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls by keyboard
    <div className="plan" tabIndex={0}>
      <section>
        <h3>Bytes read</h3>
        <dl className="bars">
          <Bar label="With merging" bytes={plan.bytes_read} of={most} tone="merged" />
          <Bar label="Without" bytes={plan.bytes_unmerged} of={most} tone="apart" />
        </dl>
        {partial && <p className="muted">Jobs with problems are left out.</p>}
      </section>
      <section>
        <h3>Stages</h3>
        <ol>
          {plan.stages.map((stage) => (
            <li key={stage.id} value={stage.id}>
              <span className={`badge ${stage.kind === "reduce" ? "shuffle" : "map"}`}>
                {stage.text}
              </span>
              {stage.jobs.map((job) => (
                <button
                  type="button"
                  className="link"
                  key={job}
                  onClick={() => select(jobSelection(job))}
                >
                  {job}
                </button>
              ))}
              {stage.loop && <span className="muted">{stage.once ? "once" : "each round"}</span>}
            </li>
          ))}
        </ol>
      </section>
      <section>
        <h3>Why</h3>
        <ul>
          {plan.reasons.map(({ pass, jobs, applied, text }) => (
            <li key={`${pass} ${jobs} ${text}`} className={applied ? "applied" : undefined}>
              {applied ? (
                <Check role="img" aria-label="Applied" />
              ) : (
                <Minus role="img" aria-label="Not applied" />
              )}
              <strong>{capitalise(pass)}</strong>
              <span>{text}</span>
            </li>
          ))}
        </ul>
      </section>
    </div>
  );
}
