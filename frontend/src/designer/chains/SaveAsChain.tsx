import { Link2 } from "lucide-react";
import { type SubmitEvent, useState } from "react";
import { summarise } from "../model/catalog";
import type { Job } from "../model/workflow";
import { messageOf } from "../state/api";
import { selectedJob, setState, useDesigner } from "../state/store";
import { closeDialog, Dialog } from "../ui/Dialog";
import { IconButton } from "../ui/IconButton";
import { saveAsChain } from "./library";

interface Props {
  job: Job;
  index: number;
}

export const SaveAsChain = () => (
  <IconButton icon={Link2} label="Save as chain" onClick={() => setState({ dialog: "chain" })} />
);

export function ChainDialog() {
  const selection = useDesigner((state) => state.selection);
  const job = useDesigner(selectedJob);
  const index = selection.kind === "job" ? selection.step : null;
  return job && index !== null ? <Choosing {...{ job, index }} /> : null;
}

function Choosing({ job, index }: Props) {
  const [[first, last], setRange] = useState([index, index] as [number, number]);
  const [name, setName] = useState("");
  const [{ busy, error }, setOutcome] = useState({ busy: false, error: "" });
  /** A chain's steps follow each other, so a tick takes in all the steps between. */
  function toggle(n: number) {
    if (n < first || n > last) setRange([Math.min(first, n), Math.max(last, n)]);
    else if (first < last) setRange(n === first ? [first + 1, last] : [first, n - 1]);
  }
  function submit(event: SubmitEvent<HTMLFormElement>) {
    event.preventDefault();
    setOutcome({ busy: true, error: "" });
    saveAsChain(job.id, first, last, name.trim()).then(closeDialog, (failure) =>
      setOutcome({ busy: false, error: messageOf(failure) }),
    );
  }
  return (
    <Dialog title="Save as chain">
      <form className="stack" onSubmit={submit}>
        <div className="field">
          <label htmlFor="chain-name">Name</label>
          <input
            id="chain-name"
            required
            autoComplete="off"
            value={name}
            onChange={(event) => setName(event.target.value)}
          />
          <p className="help">The steps move to the library, where any workflow can use them.</p>
        </div>
        <div className="chain-choice">
          {[...job.steps.entries()].map(([n, step]) => (
            <label className="check" key={n}>
              <input type="checkbox" checked={first <= n && n <= last} onChange={() => toggle(n)} />
              {step.kind} <span className="muted truncate">{summarise(step)}</span>
            </label>
          ))}
        </div>
        {error && (
          <p className="notice error" role="alert">
            {error}
          </p>
        )}
        <div className="row end">
          <button type="button" className="button" onClick={closeDialog}>
            Cancel
          </button>
          <button type="submit" className="button primary" disabled={busy}>
            Save the chain
          </button>
        </div>
      </form>
    </Dialog>
  );
}
