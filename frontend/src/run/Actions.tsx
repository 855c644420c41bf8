import { RotateCw, Send, Square, StepForward, Trash2 } from "lucide-react";
import { useState } from "react";
import { send } from "./api";
import { isActive, type Run } from "./state";

export function Actions({ run, onRefusal }: { run: Run; onRefusal: (why: string) => void }) {
  const [busy, setBusy] = useState(false);

  const act = (action: () => Promise<unknown>) => ({
    type: "button" as const,
    disabled: busy,
    onClick: () => {
      setBusy(true);
      onRefusal("");
      action()
        .catch((error: Error) => onRefusal(error.message))
        .finally(() => setBusy(false));
    },
  });
  const start = (how: string) =>
    act(async () => location.assign((await send<{ url: string }>("POST", `${run.id}/${how}`)).url));
  const remove = act(async () => {
    if (!confirm(`Delete run ${run.id} and its results? Datasets made from them are kept.`)) return;
    await send("DELETE", `${run.id}`);
    location.assign("../");
  });

  if (isActive(run)) {
    return (
      <button
        key="cancel"
        className="button danger"
        {...act(() => send("POST", `${run.id}/cancel`))}
      >
        <Square size={13} /> Cancel run
      </button>
    );
  }
  const succeeded = run.status === "succeeded";
  return (
    <>
      <button className="button" aria-label="Delete run" title="Delete run" {...remove}>
        <Trash2 size={14} />
      </button>
      <button className={succeeded ? "button primary" : "button"} {...start("rerun")}>
        <RotateCw size={14} /> Run again
      </button>
      {!succeeded && (
        <button
          className={run.may_redeliver ? "button" : "button primary"}
          title="Run the workflow as it is now, reusing the jobs that succeeded and haven't changed"
          {...start("resume")}
        >
          <StepForward size={14} /> Resume
        </button>
      )}
      {run.may_redeliver && (
        <button
          className="button primary"
          title="Deliver this run's results, without running any job"
          {...start("deliver")}
        >
          <Send size={14} /> Retry delivery
        </button>
      )}
    </>
  );
}
