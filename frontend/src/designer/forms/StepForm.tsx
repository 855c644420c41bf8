import { ArrowDown, ArrowUp } from "lucide-react";
import { ChainSteps } from "../chains/ChainSteps";
import { SaveAsChain } from "../chains/SaveAsChain";
import { exampleOf, type Step } from "../model/catalog";
import { replaceStep } from "../model/edits";
import { fromPlain, type Json, type Obj, setIn } from "../model/json";
import { findJob, type Job } from "../model/workflow";
import type { Problem } from "../state/api";
import { columnsAt, problemsOf } from "../state/checking";
import { nudgeStep } from "../state/commands";
import { page } from "../state/page";
import { edit, getState, jobSelection, select, useDesigner } from "../state/store";
import { IconButton } from "../ui/IconButton";
import { Prose } from "../ui/Prose";
import { StepIcon } from "../ui/StepIcon";
import { following, type Surroundings, SurroundingsContext } from "./context";
import { OtherProblems, Settings } from "./Field";
import { Delete, Duplicate, Form } from "./Form";
import { below } from "./Problems";
import { RunError } from "./RunError";

/** A bare step is written as its one setting, whose name the paths may therefore leave out. */
function bySetting(problems: Problem[], { declared }: Step): Problem[] {
  const main = declared?.shorthand;
  if (!declared?.bare || !main) return problems;
  return problems.map((p) => (p.path[0] === main ? p : { ...p, path: [main, ...p.path] }));
}

export function StepForm({ job, index, step }: { job: Job; index: number; step: Step }) {
  const { declared, settings } = step;
  const all = useDesigner(problemsOf);
  const columns = useDesigner((state) => columnsAt(state.description, job.id, index));
  const problems = bySetting(below(all, [...job.path, "steps", index]), step);
  const { description, ...others } = declared?.schema.properties ?? {};
  const schemas = description && !declared?.bare ? { ...others, description } : others;
  const mayNotCode = Boolean(declared?.code) && !page.canCode;

  // From the present document, since an upload or a trial answers after other edits.
  function update(field: string, change: (settings: Obj) => Obj) {
    const { doc } = getState();
    const owner = findJob(doc, job.id);
    const now = owner?.steps[index];
    if (!owner || now?.kind !== step.kind) return;
    edit(replaceStep(doc, owner, index, { ...now, settings: change(now.settings) }), field);
  }
  const onChange = (key: string, value: Json | undefined) =>
    update(key, (old) => setIn(old, [key], value));
  const surroundings: Surroundings = {
    job,
    step: index,
    columns,
    setting: (key) => settings.get(key) ?? fromPlain(others[key]?.default),
    change: (more) => update("", (old) => new Map([...old, ...more])),
    // Code yields its columns by their names, and an output's go no further.
    followColumn:
      declared?.code || declared?.phase === "output"
        ? undefined
        : following({ kind: "column", job: job.id, start: index + 1 }),
  };

  return (
    <Form
      icon={<StepIcon step={declared} />}
      title={step.kind || "Unknown step"}
      locked={!page.canEdit || mayNotCode}
      subtitle={
        <button type="button" className="link" onClick={() => select(jobSelection(job.id))}>
          step {index + 1} of {job.name}
        </button>
      }
      tools={
        <>
          <IconButton
            icon={ArrowUp}
            label="Move step up"
            keys="Alt+↑"
            disabled={index === 0}
            onClick={() => nudgeStep(-1)}
          />
          <IconButton
            icon={ArrowDown}
            label="Move step down"
            keys="Alt+↓"
            disabled={index === job.steps.length - 1}
            onClick={() => nudgeStep(1)}
          />
          <SaveAsChain />
          <Duplicate noun="step" />
          <Delete noun="step" />
        </>
      }
    >
      {declared && (
        <p className="about">
          <Prose text={declared.help} />
        </p>
      )}
      <RunError job={job.id} index={index} path={[...job.path, "steps", index]} />
      {mayNotCode && page.canEdit && (
        <p className="notice">Changing this step needs the permission to write code.</p>
      )}
      <OtherProblems known={Object.keys(schemas)} values={settings} {...{ problems, onChange }} />
      {step.kind === "use" && <ChainSteps {...{ job, index, step }} />}
      <SurroundingsContext value={surroundings}>
        <Settings
          kind={step.kind}
          values={settings}
          examples={declared && exampleOf(declared)}
          {...{ schemas, problems, onChange }}
        />
      </SurroundingsContext>
    </Form>
  );
}
