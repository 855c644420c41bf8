import {
  BaseEdge,
  Controls,
  type Edge,
  type EdgeProps,
  Handle,
  type Node,
  type NodeProps,
  Position,
  ReactFlow,
} from "@xyflow/react";
import "@xyflow/react/dist/base.css";
import { Ban, Check, Clock, Database, History, LoaderCircle, SkipForward, X } from "lucide-react";
import { useMemo } from "react";
import { size } from "../size";
import { duration, plural, sentence } from "./format";
import { type Link, NODE, outer, place } from "./layout";
import type { Job, Plan, Stage } from "./state";

const nodeTypes = { scan: ScanNode, job: JobNode };
const edgeTypes = { link: LinkEdge };
const TALLEST = 340;
const WIDEST = 860;
const MARGIN = 14;
const CONTROLS = 48;

export function Graph({ plan, jobs }: { plan: Plan; jobs: Job[] }) {
  const shape = JSON.stringify([plan, jobs.map((job) => job.name)]);
  const placed = useMemo(() => place(...(JSON.parse(shape) as [Plan, string[]])), [shape]);
  const byName = new Map(jobs.map((job) => [job.name, job]));
  const nodes: Node[] = placed.boxes.map(({ id, x, y, scan }) => ({
    id,
    type: scan ? "scan" : "job",
    position: { x, y },
    data: { scan, job: byName.get(id) },
    measured: NODE,
    ...NODE,
  }));
  const edges: Edge[] = placed.links.map(({ source, target, kind, lanes }) => ({
    id: `${source} ${target}`,
    source,
    target,
    type: "link",
    data: { lanes },
    className: `link-${kind}`,
    animated: kind !== "after" && byName.get(target)?.status === "running",
  }));
  const large = placed.height > TALLEST || placed.width > WIDEST;
  const padding = { x: `${large ? CONTROLS : MARGIN}px`, y: `${MARGIN}px` } as const;
  const fit = { padding, maxZoom: 1 };
  return (
    <div
      className={placed.width > WIDEST ? "run-graph wide" : "run-graph"}
      style={{ minHeight: Math.min(placed.height, TALLEST) + 2 * MARGIN }}
    >
      <ReactFlow
        key={shape}
        aria-label="Scans and jobs"
        nodes={nodes}
        edges={edges}
        nodeTypes={nodeTypes}
        edgeTypes={edgeTypes}
        fitView
        fitViewOptions={fit}
        minZoom={0.1}
        nodesDraggable={false}
        nodesConnectable={false}
        nodesFocusable={false}
        edgesFocusable={false}
        elementsSelectable={false}
        zoomOnScroll={false}
        preventScrolling={false}
      >
        {large && <Controls showInteractive={false} fitViewOptions={fit} />}
      </ReactFlow>
    </div>
  );
}

function LinkEdge(props: EdgeProps<Edge<Pick<Link, "lanes">>>) {
  let [x, y] = [props.sourceX, props.sourceY];
  let path = `M${x},${y}`;
  function curve(toX: number, toY: number, length: number) {
    const middle = (x + toX) / 2;
    path += `C${middle},${y} ${middle},${toY} ${toX},${toY}h${length}`;
    [x, y] = [toX + length, toY];
  }
  for (const lane of props.data?.lanes ?? []) curve(lane.x - NODE.width / 2, lane.y, NODE.width);
  curve(props.targetX, props.targetY, 0);
  return <BaseEdge path={path} />;
}

function ScanNode({ data: { scan } }: NodeProps<Node<{ scan: Stage }>>) {
  const served = new Set(scan.jobs.map(outer)).size;
  return (
    <div className={served > 1 ? "run-node scan merged" : "run-node scan"}>
      <span className="run-node-icon">
        <Database size={14} />
      </span>
      <div className="grow">
        <div className="run-node-head">
          <strong className="truncate">{scan.source}</strong>
          <span>{size(scan.bytes ?? 0)}</span>
        </div>
        <div className="run-node-note">One scan serves {plural(served, "job")}</div>
      </div>
      <Handle type="source" position={Position.Right} />
    </div>
  );
}

const ICONS: Record<string, typeof Check> = {
  running: LoaderCircle,
  succeeded: Check,
  failed: X,
  dependency_failed: SkipForward,
  cancelled: Ban,
};

function JobNode({ data: { job } }: NodeProps<Node<{ job: Job }>>) {
  const Icon = job.reused ? History : (ICONS[job.status] ?? Clock);
  const running = job.status === "running";
  const notes = [job.reused ? "Reused" : sentence(job.status)];
  if (job.rounds.length) {
    notes.push(running ? `round ${job.rounds.length + 1}` : plural(job.rounds.length, "round"));
  }
  return (
    <div className={`run-node ${job.status}`} data-job={job.name}>
      <Handle type="target" position={Position.Left} />
      <span className="run-node-icon">
        <Icon size={14} strokeWidth={2.5} />
      </span>
      <div className="grow">
        <div className="run-node-head">
          <strong className="truncate" title={job.name}>
            {job.name}
          </strong>
          {running && <span>{Math.floor(job.fraction * 100)}%</span>}
          {!running && !job.reused && !!job.seconds && <span>{duration(job.seconds)}</span>}
        </div>
        <div className="run-node-note">{notes.join(" · ")}</div>
      </div>
      {running && <span className="run-node-bar" style={{ scale: `${job.fraction} 1` }} />}
      <Handle type="source" position={Position.Right} />
    </div>
  );
}
