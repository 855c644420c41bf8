import { type SubmitEvent, useId, useRef, useState } from "react";
import { send } from "./api";

export function UseAsDataset({ path, name }: { path: string; name: string }) {
  const dialog = useRef<HTMLDialogElement>(null);
  const [error, setError] = useState("");
  const [busy, setBusy] = useState(false);
  const id = useId();

  const submit = (event: SubmitEvent<HTMLFormElement>) => {
    event.preventDefault();
    setBusy(true);
    send<{ url: string }>("POST", `${path}/dataset`, Object.fromEntries(new FormData(event.target)))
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
              Other workflows can then read these rows, even after this run is deleted.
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
