import { type SubmitEvent, useId, useRef, useState } from "react";
import { send } from "./api";

interface Props {
  path: string;
  name: string;
  mayFollow: boolean;
  isLatest: boolean;
}

export function UseAsDataset({ path, name, mayFollow, isLatest }: Props) {
  const [latest, setLatest] = useState(isLatest);
  const dialog = useRef<HTMLDialogElement>(null);
  const [error, setError] = useState("");
  const [busy, setBusy] = useState(false);
  const id = useId();

  const submit = (event: SubmitEvent<HTMLFormElement>) => {
    event.preventDefault();
    setBusy(true);
    const body = { ...Object.fromEntries(new FormData(event.target)), latest };
    send<{ url: string }>("POST", `${path}/dataset`, body)
      .then((dataset) => location.assign(dataset.url))
      .catch((refusal: Error) => setError(refusal.message))
      .finally(() => setBusy(false));
  };

  return (
    <>
      <button
        type="button"
        className="button small quiet"
        onClick={() => dialog.current?.showModal()}
      >
        Use as dataset
      </button>
      <dialog ref={dialog} aria-label="Use as dataset">
        <form className="stack" onSubmit={submit}>
          <div>
            <h2>Use as dataset</h2>
            <p className="muted">
              {latest
                ? "Other workflows can then read this output of the workflow's latest success."
                : "Other workflows can then read these rows, even after this run is deleted."}
            </p>
          </div>
          <div className="field">
            <label htmlFor={id}>Dataset name</label>
            <input
              id={id}
              name="name"
              defaultValue={name}
              required
              maxLength={100}
              aria-invalid={!!error}
            />
            <div className="error" role="alert">
              {error}
            </div>
          </div>
          {mayFollow && (
            <label className="check">
              <input type="checkbox" checked={latest} onChange={() => setLatest(!latest)} /> Follow
              later runs
            </label>
          )}
          <div className="row end">
            <button type="button" className="button" onClick={() => dialog.current?.close()}>
              Cancel
            </button>
            <button type="submit" className="button primary" disabled={busy}>
              {busy ? "Making it…" : "Make dataset"}
            </button>
          </div>
        </form>
      </dialog>
    </>
  );
}
