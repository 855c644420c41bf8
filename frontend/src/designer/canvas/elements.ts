// The layout as React Flow's nodes and edges.

import { type Edge, type Node, Position } from "@xyflow/react";
import type { Link, LinkKind } from "../model/workflow";
import type { Stage } from "../state/api";
import { page } from "../state/page";
import { type Box, boundsOf, HEADER, type Lane, type Layout, OUTPUT, overlap, ROW } from "./layout";
import { jobShapeId, outputId, type Wire } from "./shapes";

export interface Port {
  id: string;
  type: "source" | "target";
  position: Position;
  x: number;
  y: number;
  hint: string;
}

export type BoxNode = Node<{ box: Box; row: number; ports: Port[] }>;
export type ScanNode = Node<{ stage: Stage }>;
export type WireEdge = Edge<{ link: Link | null; lanes: Lane[]; lead: number }>;

export const PORT_SIZE = 10;
const LAYER = { scan: 0, loop: 1, wire: 2, box: 3 };

const rowMiddle = (box: Box, row: number) => box.rowsTop + (row + 0.5) * ROW + 1;

function port(id: string, position: Position, x: number, y: number, hint: string): Port {
  return { id, type: position === Position.Right ? "source" : "target", position, x, y, hint };
}

function portsOf(box: Box): Port[] {
  const { shape, width } = box;
  const middle = shape.source.kind === "input" ? box.height / 2 : HEADER / 2;
  const out = port("rows", Position.Right, width, middle, "Drag to a job, or to an empty place");
  if (shape.source.kind !== "job") return [out];
  return [
    out,
    port("from", Position.Left, 0, middle, "from"),
    port("after", Position.Top, width / 2, 0, "after"),
    port("join", Position.Left, 0, rowMiddle(box, shape.rows), "join"),
    ...shape.joins.map((row) => port(`join:${row}`, Position.Left, 0, rowMiddle(box, row), "with")),
    ...shape.outputs.map((row) =>
      port(`writes:${row}`, Position.Right, width, rowMiddle(box, row), ""),
    ),
  ];
}

export function readPort(id: string | null | undefined): [LinkKind, number | null] {
  const [kind, row] = (id ?? "from").split(":");
  return [kind === "join" || kind === "after" ? kind : "from", row ? Number(row) : null];
}

// Sizes and handles are known, which spares React Flow a measurement after each change.
function measured(width: number, height: number, ports: Port[]) {
  const size = { width: PORT_SIZE, height: PORT_SIZE };
  const corner = (each: Port) => ({ x: each.x - PORT_SIZE / 2, y: each.y - PORT_SIZE / 2 });
  const handles = ports.map((each) => ({ ...each, ...size, ...corner(each) }));
  return { width, height, measured: { width, height }, handles };
}

function outputNode(box: Box, row: number): BoxNode {
  const { width, height, gap } = OUTPUT;
  const ports = [
    port("written", Position.Left, 0, height / 2, ""),
    port("rows", Position.Right, width, height / 2, "Drag to a job that reads this output"),
  ];
  return {
    id: outputId(box.shape.id, row),
    type: "result",
    parentId: box.shape.id,
    position: { x: box.width + gap, y: rowMiddle(box, row) - height / 2 },
    draggable: false,
    zIndex: LAYER.box,
    data: { box, row, ports },
    ...measured(width, height, ports),
  };
}

export function boxNodes({ boxes }: Layout): BoxNode[] {
  return [...boxes.values()].flatMap((box) => {
    const { shape } = box;
    const ports = portsOf(box);
    const node: BoxNode = {
      id: shape.id,
      type: shape.source.kind === "job" ? "job" : "source",
      parentId: shape.parent ?? undefined,
      position: { x: box.x, y: box.y },
      draggable: page.canEdit && shape.parent === null,
      zIndex: shape.isLoop ? LAYER.loop : LAYER.box,
      data: { box, row: 0, ports },
      ...measured(box.width, box.height, ports),
    };
    return [node, ...shape.outputs.map((row) => outputNode(box, row))];
  });
}

/** A frame around the jobs of each shared scan, unless it would also hold another box. */
export function scanNodes({ boxes }: Layout, stages: Stage[]): ScanNode[] {
  const outer = [...boxes.values()].filter((box) => box.shape.parent === null);
  return stages.flatMap((stage) => {
    const members = outer.filter((box) => stage.jobs.map(jobShapeId).includes(box.shape.id));
    if (members.length < 2) return [];
    const { x, y, width, height } = boundsOf(members);
    const area = { x, y, reach: width, height };
    if (outer.some((box) => !members.includes(box) && overlap(area, box))) return [];
    return {
      id: `scan:${stage.id}`,
      type: "scan",
      position: { x: x - 12, y: y - 28 },
      draggable: false,
      zIndex: LAYER.scan,
      style: { pointerEvents: "none" },
      data: { stage },
      ...measured(width + 24, height + 40, []),
    };
  });
}

export function wireEdges({ boxes, lanes }: Layout, wires: Wire[]): WireEdge[] {
  const drawn = wires.map(({ id, start, output, end, link }): WireEdge => {
    const box = boxes.get(start);
    const lead = box && output === null ? box.reach - box.width : 0;
    return {
      id,
      source: output === null ? start : outputId(start, output),
      sourceHandle: "rows",
      target: end,
      targetHandle: link.step === null ? link.kind : `join:${link.step}`,
      data: { link, lanes: lanes.get(id) ?? [], lead },
      ariaLabel: `${link.job} ${link.kind} ${link.reference}`,
    };
  });
  const writing = [...boxes.values()].flatMap(({ shape }) =>
    shape.outputs.map(
      (row): WireEdge => ({
        id: `writes:${row}:${shape.id}`,
        source: shape.id,
        sourceHandle: `writes:${row}`,
        target: outputId(shape.id, row),
        targetHandle: "written",
        data: { link: null, lanes: [], lead: 0 },
        ariaLabel: `${shape.source.id} writes an output`,
      }),
    ),
  );
  return [...drawn, ...writing].map((edge) => ({ ...edge, type: "wire", zIndex: LAYER.wire }));
}
