// Gives each shape a box: by dagre, unless the user has placed things by hand.

import { Graph, layout as runDagre } from "@dagrejs/dagre";
import type { Point } from "../model/edits";
import { page } from "../state/page";
import { type Shape, type Shapes, shapeId, type Wire } from "./shapes";

export const HEADER = 34;
export const ROW = 26;
export const OUTPUT = { width: 132, height: 22, gap: 18 };
const JOB_WIDTH = 232;
const INPUT = { least: 136, most: 220, height: 50 };
const PREVIOUS = { width: 84, height: HEADER };
const GAP = { across: 48, down: 24 };
const LOOP_MARGIN = 20;

export interface Box extends Point {
  shape: Shape;
  width: number;
  height: number;
  /** The width with the outputs that hang on its right. */
  reach: number;
  /** Where its steps start, below the header and the inside of a loop. */
  rowsTop: number;
}

/** A level stretch by which a long wire passes other boxes. */
export interface Lane {
  left: number;
  right: number;
  y: number;
}

export interface Layout {
  boxes: Map<string, Box>;
  lanes: Map<string, Lane[]>;
}

function sized(shape: Shape, inside = { width: JOB_WIDTH, height: 0 }): Box {
  const rowsTop = HEADER + inside.height;
  // The last row offers to add a step, and holds the output of a kept job.
  const rows = shape.rows + Number(page.canEdit || shape.outputs.includes(shape.rows));
  const job = { width: inside.width, height: rowsTop + rows * ROW + 2 };
  const forName = Math.min(INPUT.most, 52 + 8 * shape.source.id.length);
  const input = { width: Math.max(INPUT.least, forName), height: INPUT.height };
  const size = { input, previous: PREVIOUS, job }[shape.source.kind];
  const reach = size.width + (shape.outputs.length ? OUTPUT.gap + OUTPUT.width : 0);
  return { shape, x: 0, y: 0, ...size, reach, rowsTop };
}

export function boundsOf(boxes: Box[]) {
  const left = Math.min(...boxes.map((box) => box.x));
  const top = Math.min(...boxes.map((box) => box.y));
  const width = Math.max(...boxes.map((box) => box.x + box.reach)) - left;
  const height = Math.max(...boxes.map((box) => box.y + box.height)) - top;
  return { x: left, y: top, width, height };
}

export const overlap = (a: Point & { reach: number; height: number }, b: Box, margin = 0) =>
  a.x < b.x + b.reach + margin &&
  b.x < a.x + a.reach + margin &&
  a.y < b.y + b.height + margin &&
  b.y < a.y + a.height + margin;

function graphOf(boxes: Box[], wires: Wire[]) {
  const graph = new Graph({ compound: true });
  graph.setGraph({ rankdir: "LR", ranksep: GAP.across, nodesep: GAP.down, edgesep: 16 });
  // Dagre puts what it was given last on top.
  for (const { shape, reach, height } of boxes.toReversed()) {
    graph.setNode(shape.id, { width: reach, height });
    const shares = boxes.filter((box) => box.shape.cluster === shape.cluster).length > 1;
    if (shape.cluster !== null && shares) {
      graph.setNode(`cluster:${shape.cluster}`, {});
      graph.setParent(shape.id, `cluster:${shape.cluster}`);
    }
  }
  for (const { start, end, link } of wires.toReversed()) {
    const weight = link.kind === "from" ? (link.source?.kind === "input" ? 8 : 2) : 1;
    if (!graph.hasEdge(start, end)) graph.setEdge(start, end, { weight });
  }
  return graph;
}

/** Moves the boxes into columns, and gives the lanes of the wires that skip a column. */
function arrange(boxes: Box[], wires: Wire[]): Map<string, Lane[]> {
  const graph = graphOf(boxes, wires);
  runDagre(graph);
  const columns = new Map<number, number>();
  for (const box of boxes) {
    const { x } = graph.node(box.shape.id);
    columns.set(x, Math.max(columns.get(x) ?? 0, box.reach));
  }
  for (const box of boxes) {
    const { x, y } = graph.node(box.shape.id);
    box.x = x - (columns.get(x) ?? 0) / 2;
    box.y = y - box.height / 2;
  }
  const lanesOf = (wire: Wire) =>
    (graph.edge(wire.start, wire.end).points as Point[]).slice(1, -1).flatMap(({ x, y }) => {
      const width = columns.get(x);
      return width ? [{ left: x - width / 2, right: x + width / 2, y }] : [];
    });
  return new Map(wires.map((wire) => [wire.id, lanesOf(wire)]));
}

/** Keeps the user's places. A new box goes beside its source, and a covered one moves down. */
function settle(boxes: Box[], wires: Wire[], positions: Map<string, Point>): void {
  const placed = boxes.filter((box) => positions.has(box.shape.source.id));
  for (const box of placed) Object.assign(box, positions.get(box.shape.source.id));
  placed.sort((a, b) => a.y - b.y);
  const left = placed.length ? boundsOf(placed).x : 0;
  const done: Box[] = [];
  for (const box of [...placed, ...boxes.filter((each) => !placed.includes(each))]) {
    if (!placed.includes(box)) {
      const start = wires.find((wire) => wire.end === box.shape.id)?.start;
      const source = done.find((each) => each.shape.id === start);
      box.x = source ? source.x + source.reach + GAP.across : left;
      box.y = source?.y ?? 0;
    }
    const covering = () => done.find((other) => overlap(box, other, 8));
    for (let other = covering(); other; other = covering()) {
      box.y = other.y + other.height + GAP.down;
    }
    done.push(box);
  }
}

export function layOut({ shapes, wires, positions }: Shapes): Layout {
  const parents = new Map(shapes.map((shape) => [shape.id, shape.parent]));
  const inner: Box[] = [];
  const innerLanes: [Box, Map<string, Lane[]>, Point][] = [];

  function loopBox(loop: Shape): Box {
    const boxes = shapes.filter((shape) => shape.parent === loop.id).map((shape) => sized(shape));
    const inside = (id: string) => parents.get(id) === loop.id;
    const own = wires.filter((w) => inside(w.start) && inside(w.end) && w.start !== w.end);
    // Wires from outside enter by a gate before `previous`, which gives them lanes too.
    const gate = { ...sized({ ...loop, id: "gate" }), reach: 0, height: 0 };
    const entering = wires.filter((wire) => !inside(wire.start) && inside(wire.end));
    const gated = entering.map((wire) => ({ ...wire, start: "gate" }));
    const previous = shapeId({ kind: "previous", id: loop.source.id });
    const lead = gated.slice(0, 1).map((wire) => ({ ...wire, id: "gate", end: previous }));
    const lanes = arrange([...boxes, gate], [...own, ...gated, ...lead]);
    const bounds = boundsOf(boxes);
    const shift = { x: LOOP_MARGIN - bounds.x, y: HEADER + LOOP_MARGIN - bounds.y };
    for (const box of boxes) Object.assign(box, { x: box.x + shift.x, y: box.y + shift.y });
    const width = Math.max(bounds.width + 2 * LOOP_MARGIN, JOB_WIDTH);
    const box = sized(loop, { width, height: bounds.height + 2 * LOOP_MARGIN });
    inner.push(...boxes);
    innerLanes.push([box, lanes, shift]);
    return box;
  }

  const outer = shapes.filter((s) => s.parent === null).map((s) => (s.isLoop ? loopBox : sized)(s));
  const lifted = wires
    .map((w) => ({
      ...w,
      start: parents.get(w.start) ?? w.start,
      end: parents.get(w.end) ?? w.end,
    }))
    .filter((wire) => wire.start !== wire.end);
  let lanes = new Map<string, Lane[]>();
  if (positions.length) settle(outer, lifted, new Map(positions));
  else if (outer.length) lanes = arrange(outer, lifted);

  for (const [loop, own, shift] of innerLanes) {
    const [x, y] = [loop.x + shift.x, loop.y + shift.y];
    const moved = (lane: Lane) => ({ left: lane.left + x, right: lane.right + x, y: lane.y + y });
    for (const [id, each] of own) lanes.set(id, [...(lanes.get(id) ?? []), ...each.map(moved)]);
  }
  return { boxes: new Map([...outer, ...inner].map((box) => [box.shape.id, box])), lanes };
}
