import { Boxes, Plus, Repeat } from "lucide-react";
import type { Schema } from "../model/catalog";
import { asObj, type Json, setIn } from "../model/json";
import { type Job, jobsOf } from "../model/workflow";
import { problemsOf } from "../state/checking";
import { addJob, renameJob } from "../state/commands";
import { edit, useDesigner } from "../state/store";
import { SurroundingsContext, useSurroundings } from "./context";
import { OtherProblems, Settings } from "./Field";
import { Delete, Duplicate, Form, NameField } from "./Form";
import { below } from "./Problems";

const SOURCE: Record<string, Schema> = {
  from: { "x-widget": "from", description: "Several sources are stacked by column name." },
};

const OPTIONS: Record<string, Schema> = {
  bad_records: {
    "x-widget": "number",
    description: "How many unreadable records to set aside. By default, as set for the workflow.",
  },
  merge: {
    "x-widget": "boolean",
    label: "Merge with other jobs",
    default: true,
    description: "Jobs that read the same data then share one scan.",
  },
  keep: {
    "x-widget": "boolean",
    label: "Keep its rows as an output",
    default: false,
  },
  after: { "x-widget": "after", description: "Jobs that must succeed first. They pass no rows." },
  reducers: {
    "x-widget": "number",
    description: "Partitions of each shuffle. By default they follow the data's size.",
  },
  description: {},
};

const loopSchemas = (inner: string[]): Record<string, Schema> => ({
  max_rounds: { "x-widget": "number", description: "The loop stops after this many rounds." },
  until: {
    "x-widget": "expression",
    description: "Stop earlier when this is true of the round's counters, such as `changed = 0`.",
  },
  next: {
    enum: inner,
    description: "Its rows are `previous` in the next round, and the loop's result.",
  },
  must_converge: { "x-widget": "boolean", label: "Fail if the rounds run out", default: false },
  keep_rounds: { "x-widget": "boolean", label: "Keep every round as an output", default: false },
});

/** What `until` can name. */
const countersIn = (jobs: Job[]) => [
  { name: "round", type: "bigint" },
  ...jobs
    .flatMap((job) => job.steps.filter((step) => step.kind === "counter"))
    .map((step) => ({ name: `${step.settings.get("name") ?? ""}`, type: "counter" })),
];

export function JobForm({ job }: { job: Job }) {
  const doc = useDesigner((state) => state.doc);
  const problems = below(useDesigner(problemsOf), job.path);
  const inner = jobsOf(doc).filter((each) => each.loop === job.id);
  const loop = loopSchemas(inner.map((each) => each.name));
  const changeAt = (path: string[]) => (key: string, value: Json | undefined) =>
    edit(setIn(doc, [...job.path, ...path, key], value), key);
  const own = { values: job.value, problems, onChange: changeAt([]) };
  const ofLoop = {
    values: asObj(job.value.get("loop")),
    problems: below(problems, ["loop"]).filter(({ path }) => path[0] !== "jobs" || path.length < 2),
    onChange: changeAt(["loop"]),
  };
  const ofNoStep = problems.filter(({ path }) => path[0] !== "steps" || path.length < 2);
  const known = [...Object.keys({ ...SOURCE, ...OPTIONS }), ...(job.isLoop ? ["loop"] : [])];
  const noun = job.isLoop ? "loop" : "job";

  return (
    <Form
      icon={<i className="step-icon">{job.isLoop ? <Repeat /> : <Boxes />}</i>}
      title={job.isLoop ? "Loop" : "Job"}
      subtitle={job.loop && `in ${job.loop}`}
      tools={
        <>
          <Duplicate noun={noun} />
          <Delete noun={noun} />
        </>
      }
    >
      <SurroundingsContext value={{ ...useSurroundings(), job, columns: countersIn(inner) }}>
        <OtherProblems {...own} known={known} problems={ofNoStep} />
        <NameField name={job.name} onRename={(name) => renameJob(job, name)} />
        <Settings schemas={SOURCE} {...own} />
        {job.isLoop && (
          <>
            <OtherProblems {...ofLoop} known={Object.keys(loop)} />
            <Settings schemas={loop} {...ofLoop} />
            <button
              type="button"
              className="button small"
              onClick={() => addJob({ kind: "previous", id: job.id })}
            >
              <Plus /> Add a job inside the loop
            </button>
          </>
        )}
        <button
          type="button"
          className="button small"
          onClick={() => addJob({ kind: "job", id: job.id })}
        >
          <Plus /> Add a job that reads this {noun}
        </button>
        <hr />
        <Settings schemas={OPTIONS} {...own} />
      </SurroundingsContext>
    </Form>
  );
}
