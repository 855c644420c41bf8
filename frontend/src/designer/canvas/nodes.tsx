import { Handle, type NodeProps } from "@xyflow/react";
import { CircleAlert, Database, History, Merge, Plus, Repeat, Table2 } from "lucide-react";
import { memo } from "react";
import { size } from "../../size";
import { type Step, summarise } from "../model/catalog";
import { asObj, asText, getIn, type Json, type Obj } from "../model/json";
import { inS3 } from "../model/places";
import { findJob, outputName, stepsOf } from "../model/workflow";
import { problemsOf, selectionAt } from "../state/checking";
import { page } from "../state/page";
import { jobSelection, type Selection, type State, select, useDesigner } from "../state/store";
import { classes } from "../ui/format";
import { StepIcon } from "../ui/StepIcon";
import { carrying, useStepDrop } from "./dragging";
import { type BoxNode, PORT_SIZE, type Port, type ScanNode } from "./elements";
import { HEADER } from "./layout";

const equal = (a: Selection, b: Selection) => JSON.stringify(a) === JSON.stringify(b);
const NO_JOB: Obj = new Map();

function useProblem(place: Selection): string | undefined {
  return useDesigner(
    (state) => problemsOf(state).find((p) => equal(selectionAt(state.doc, p.path), place))?.message,
  );
}

/** The attributes of a button that selects `place`. Only the selected one is a tab stop. */
function useChoice(place: Selection, className: string) {
  const selected = useDesigner((state) => equal(state.selection, place));
  const problem = useProblem(place);
  const attributes = {
    className: classes(className, problem && "broken"),
    "aria-current": selected || undefined,
    tabIndex: selected ? 0 : -1,
    onClick: () => selected || select(place),
  };
  const mark = problem && <CircleAlert className="mark" role="img" aria-label="has a problem" />;
  return { attributes, mark, problem };
}

function Ports({ ports }: { ports: Port[] }) {
  return ports.map(({ id, type, position, x, y, hint }) => (
    <Handle
      key={id}
      id={id}
      type={type}
      position={position}
      isConnectable={page.canEdit && hint !== ""}
      isConnectableStart={page.canEdit && hint !== "" && type === "source"}
      className={classes("port", id.split(":")[0], id === "join" && "spare", !hint && "unseen")}
      style={{ left: x - PORT_SIZE / 2, top: y - PORT_SIZE / 2 }}
      title={type === "source" ? hint : undefined}
      data-hint={type === "target" ? hint : undefined}
    />
  ));
}

/** Where an input without a dataset is. */
function placeOf(input: Json | undefined): string {
  const settings = asObj(input);
  if (settings.has("rows")) return "rows";
  return asText(settings.get("connection")) || (inS3(input) ? "S3" : "no dataset");
}

export const SourceNode = memo(({ data }: NodeProps<BoxNode>) => {
  const { kind, id } = data.box.shape.source;
  const dataset = useDesigner(({ doc }) => asText(getIn(doc, ["inputs", id, "dataset"])));
  const otherwise = useDesigner(({ doc }) => placeOf(getIn(doc, ["inputs", id])));
  const { attributes, mark, problem } = useChoice({ kind: "input", name: id }, "node input");
  return (
    <>
      {kind === "previous" ? (
        <div className="node previous" title="The loop's source in round 1, then the rows of next">
          <History /> previous
        </div>
      ) : (
        <button type="button" {...attributes} title={problem ?? id} data-input={id}>
          <Database />
          <span>
            <strong>{id}</strong>
            <small>{dataset === id ? "dataset" : dataset || otherwise}</small>
          </span>
          {mark}
        </button>
      )}
      <Ports ports={data.ports} />
    </>
  );
});

function StepRow({ job, index, step }: { job: string; index: number; step: Step }) {
  const phase = step.declared?.phase ?? "map";
  const { attributes, mark, problem } = useChoice(jobSelection(job, index), `step nodrag ${phase}`);
  const summary = summarise(step);
  const drag = page.canEdit ? carrying({ job, step: index }) : {};
  return (
    <button type="button" {...attributes} {...drag} title={problem ?? summary}>
      <StepIcon step={step.declared} />
      <strong>{step.kind || "?"}</strong> <span>{summary}</span>
      {mark}
    </button>
  );
}

export const sharedScans = (state: State) =>
  state.description?.plan?.stages.filter((s) => s.kind !== "reduce" && s.jobs.length > 1) ?? [];

function loopLabel(loop: Obj): string {
  const rounds = `${asText(loop.get("max_rounds")) || "?"} rounds`;
  return loop.get("until") ? `until ${asText(loop.get("until"))} · at most ${rounds}` : rounds;
}

function Header({ id, value, isLoop }: { id: string; value: Obj; isLoop: boolean }) {
  const { attributes, mark, problem } = useChoice(jobSelection(id), "head");
  const name = useDesigner(({ doc }) => findJob(doc, id)?.name);
  const isNext = useDesigner(({ doc }) => {
    const loop = findJob(doc, id)?.loop;
    return Boolean(loop) && getIn(doc, ["jobs", loop ?? "", "loop", "next"]) === name;
  });
  const shared = useDesigner(
    (state) => sharedScans(state).find((s) => s.jobs.includes(id))?.source,
  );
  return (
    <button type="button" {...attributes} title={problem ?? asText(value.get("description"))}>
      {isLoop && <Repeat />}
      <strong>{name}</strong>
      <span>{isLoop && loopLabel(asObj(value.get("loop")))}</span>
      {isNext && <em title="Its rows are previous in the next round">next</em>}
      {shared && <em title={`Shares one pass over ${shared}`}>merged</em>}
      {value.get("merge") === false && <em className="plain">own scan</em>}
      {mark}
    </button>
  );
}

export const JobNode = memo(({ data }: NodeProps<BoxNode>) => {
  const { shape, rowsTop } = data.box;
  const { id } = shape.source;
  const value = useDesigner(({ doc }) => findJob(doc, id)?.value ?? NO_JOB);
  const active = useDesigner(({ selection }) => selection.kind === "job" && selection.job === id);
  const [gap, drop] = useStepDrop(id);
  function findStep() {
    select(jobSelection(id));
    document.getElementById("palette-search")?.focus();
  }
  return (
    <>
      <div
        className={classes("node job", shape.isLoop && "loop", active && "active")}
        data-job={id}
        {...drop}
      >
        <Header id={id} value={value} isLoop={shape.isLoop} />
        {shape.isLoop && <div className="inside" style={{ height: rowsTop - HEADER }} />}
        <div className="chain">
          {stepsOf(value).map((step, index) => (
            <StepRow key={index} job={id} index={index} step={step} />
          ))}
          {page.canEdit && (
            <button type="button" className="add nodrag" tabIndex={-1} onClick={findStep}>
              <Plus /> {shape.isLoop ? "Add a step after the loop" : "Add a step"}
            </button>
          )}
          {gap !== null && (
            <i className="gap" style={{ translate: `0 calc(${gap} * var(--row))` }} />
          )}
        </div>
      </div>
      <Ports ports={data.ports} />
    </>
  );
});

/** The name of the output that a row writes; the row after the last is the kept job. */
export function outputAt(doc: Obj, id: string, row: number): string {
  const job = findJob(doc, id);
  const step = job?.steps[row];
  return (step ? outputName(step) : job?.name) ?? "";
}

export const OutputNode = memo(({ data }: NodeProps<BoxNode>) => {
  const { row, box } = data;
  const { id } = box.shape.source;
  const name = useDesigner(({ doc }) => outputAt(doc, id, row));
  const place = jobSelection(id, row < box.shape.rows ? row : null);
  return (
    <>
      <button
        type="button"
        className="node result"
        tabIndex={-1}
        title={`The output ${name}`}
        data-output={name}
        onClick={() => select(place)}
      >
        <Table2 /> <span>{name || "unnamed"}</span>
      </button>
      <Ports ports={data.ports} />
    </>
  );
});

export const ScanFrame = memo(({ data: { stage } }: NodeProps<ScanNode>) => (
  <div className="scan">
    <Merge />
    <span>
      One {stage.kind} of {stage.source} for {stage.jobs.length} jobs
      {stage.bytes ? ` · ${size(stage.bytes)}` : ""}
    </span>
  </div>
));
