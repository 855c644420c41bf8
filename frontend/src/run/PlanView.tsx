import { size } from "../size";
import type { Plan } from "./state";

export function PlanView({ plan }: { plan: Plan }) {
  const reasons = [...new Map(plan.reasons.map((reason) => [reason.text, reason])).values()];
  return (
    <>
      <section className="card flush table-wrap" aria-label="Stages">
        <table className="table">
          <thead>
            <tr>
              <th>Stage</th>
              <th>Jobs</th>
              <th className="number">Input</th>
            </tr>
          </thead>
          <tbody>
            {plan.stages.map((stage) => (
              <tr key={stage.id}>
                <td>
                  <span className="muted">{stage.id}.</span> {stage.text}
                </td>
                <td className="muted">{stage.jobs.join(", ")}</td>
                <td className="number nowrap">{stage.bytes ? size(stage.bytes) : ""}</td>
              </tr>
            ))}
          </tbody>
        </table>
      </section>
      {reasons.length > 0 && (
        <section className="card stack tight" aria-label="Reasons">
          <h2>Why this plan</h2>
          {reasons.map((reason) => (
            <p key={reason.text} className="reason">
              <span className={reason.applied ? "badge success" : "badge"}>
                {reason.applied ? reason.pass : `no ${reason.pass}`}
              </span>
              {reason.text}
            </p>
          ))}
        </section>
      )}
    </>
  );
}
