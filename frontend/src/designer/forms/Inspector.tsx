import { Spline, Workflow } from "lucide-react";
import type { Schema } from "../model/catalog";
import { type Json, setIn } from "../model/json";
import { findJob, type Link } from "../model/workflow";
import { problemsOf } from "../state/checking";
import { edit, useDesigner } from "../state/store";
import { OtherProblems, Settings } from "./Field";
import { Delete, Form } from "./Form";
import { InputForm } from "./InputForm";
import { JobForm } from "./JobForm";
import { TypeList } from "./lists";
import { StepForm } from "./StepForm";

const SCHEMAS: Record<string, Schema> = {
  name: { "x-widget": "text" },
  description: {},
  bad_records: {
    "x-widget": "number",
    default: 0,
    description: "How many unreadable records each job may set aside in an output before it fails.",
  },
  params: {
    "x-widget": "params",
    label: "Parameters",
    description: "Values to ask for at each run, with their defaults. Use one as `$name`.",
  },
};

function WorkflowForm() {
  const doc = useDesigner((state) => state.doc);
  const problems = useDesigner(problemsOf);
  const onChange = (key: string, value: Json | undefined) => edit(setIn(doc, [key], value), key);
  const icon = (
    <i className="step-icon">
      <Workflow />
    </i>
  );
  const shared = { values: doc, problems, onChange };
  return (
    <Form icon={icon} title="Workflow">
      <OtherProblems known={[...Object.keys(SCHEMAS), "inputs", "jobs"]} {...shared} />
      <Settings schemas={SCHEMAS} {...shared} />
      <p className="about">Select an input, a job or a step on the canvas to see its settings.</p>
    </Form>
  );
}

function LinkForm({ link: { kind, job, reference } }: { link: Link }) {
  const icon = (
    <i className="step-icon">
      <Spline />
    </i>
  );
  const meaning = {
    from: `${job} reads the rows of ${reference}.`,
    join: `${job} joins its rows with those of ${reference}.`,
    after: `${job} starts after ${reference} has succeeded, and takes no rows from it.`,
  };
  return (
    <Form icon={icon} title="Edge" subtitle={kind} tools={<Delete noun="edge" />}>
      <p className="about">{meaning[kind]}</p>
    </Form>
  );
}

function Selected() {
  const selection = useDesigner((state) => state.selection);
  const doc = useDesigner((state) => state.doc);
  if (selection.kind === "input") return <InputForm name={selection.name} />;
  if (selection.kind === "link") return <LinkForm link={selection.link} />;
  const job = selection.kind === "job" && findJob(doc, selection.job);
  if (!job) return <WorkflowForm />;
  const index = selection.step ?? -1;
  const step = job.steps[index];
  return step ? <StepForm {...{ job, index, step }} /> : <JobForm job={job} />;
}

export function Inspector() {
  const formKey = useDesigner((state) => state.formKey);
  return (
    <aside className="inspector" aria-label="Settings">
      <Selected key={formKey} />
      <TypeList />
    </aside>
  );
}
