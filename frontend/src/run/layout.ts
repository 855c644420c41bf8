import { Graph, layout } from "@dagrejs/dagre";
import type { Plan, Stage } from "./state";

export const NODE = { width: 204, height: 48 };

export interface Box {
  id: string;
  x: number;
  y: number;
  scan?: Stage;
}

export interface Link {
  source: string;
  target: string;
  kind: "scan" | "from" | "join" | "after";
  /** The middles of the columns that it crosses, at the height where it passes their boxes. */
  lanes: { x: number; y: number }[];
}

/** A loop's inner jobs are drawn as the loop. */
export const outer = (job: string) => job.split("/")[0] as string;

/** Scans and jobs, placed from left to right. */
export function place(plan: Plan, jobs: string[]) {
  const scans = new Map(
    plan.stages.filter((stage) => stage.kind === "scan").map((stage) => [`#${stage.id}`, stage]),
  );
  const links = new Map<string, Link>();
  const link = (source: string, target: string, kind: Link["kind"]) => {
    const key = `${source} ${target}`;
    if (source !== target && !links.has(key)) links.set(key, { source, target, kind, lanes: [] });
  };
  for (const [id, scan] of scans) for (const job of scan.jobs) link(id, outer(job), "scan");
  for (const [name, job] of Object.entries(plan.jobs)) {
    for (const kind of ["from", "join", "after"] as const) {
      for (const source of job[kind].map((each) => outer(each.split(".")[0] as string))) {
        if (jobs.includes(source)) link(source, outer(name), kind);
      }
    }
  }

  const graph = new Graph().setGraph({ rankdir: "LR", nodesep: 10, ranksep: 40, edgesep: 24 });
  const ids = [...scans.keys(), ...jobs];
  // Dagre stacks from the bottom, and jobs should read in the workflow's order.
  for (const id of ids) graph.setNode(id, { ...NODE });
  for (const { source, target } of [...links.values()].reverse()) graph.setEdge(source, target, {});
  layout(graph);
  const boxes: Box[] = ids.map((id) => {
    const { x, y } = graph.node(id);
    return { id, x: x - NODE.width / 2, y: y - NODE.height / 2, scan: scans.get(id) };
  });
  const columns = new Set(ids.map((id) => graph.node(id).x));
  for (const link of links.values()) {
    const points: Link["lanes"] = graph.edge(link.source, link.target).points;
    link.lanes = points.slice(1, -1).filter(({ x }) => columns.has(x));
  }
  const { width = 0, height = 0 } = graph.graph();
  return { boxes, links: [...links.values()], width, height };
}
