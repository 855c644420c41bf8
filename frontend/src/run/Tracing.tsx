import { Route } from "lucide-react";
import type { ReactNode } from "react";
import { csrfToken } from "./api";

const TITLE = "Where did this come from?";

/** A trace runs the workflow's code again, which a viewer may not do. */
export const mayTrace = () => !!document.querySelector("#run[data-may-trace]");

function Form({
  run,
  className,
  children,
}: {
  run: number;
  className?: string;
  children: ReactNode;
}) {
  return (
    <form method="post" action={`/runs/${run}/trace/`} className={className}>
      <input type="hidden" name="csrfmiddlewaretoken" value={csrfToken()} />
      {children}
    </form>
  );
}

export function TraceRow({ run, output, row }: { run: number; output: string; row?: number }) {
  return (
    <Form run={run}>
      <input type="hidden" name="output" value={output} />
      <button type="submit" name="row" value={row} title={TITLE} aria-label={TITLE}>
        <Route size={14} />
      </button>
    </Form>
  );
}

export function TraceLine({ run }: { run: number }) {
  return (
    <Form run={run} className="row trace-bar">
      <span className="muted grow">
        <Route size={14} /> beside a row shows the input lines behind it.
      </span>
      <span className="muted">Or follow a line:</span>
      <input name="file" aria-label="File" placeholder="file's name" required />
      <input name="line" aria-label="Line" placeholder="line" type="number" min={1} required />
      <button type="submit" className="button small">
        Where did it go?
      </button>
    </Form>
  );
}
