import {
  Background,
  type Connection,
  type Edge,
  type Node,
  type OnConnectEnd,
  Panel,
  ReactFlow,
  useReactFlow,
} from "@xyflow/react";
import { Maximize, Minus, Network, Plus } from "lucide-react";
import { type DragEvent, useMemo, useRef, useState } from "react";
import { type Point, place } from "../model/edits";
import { findJob, refusal, type Source } from "../model/workflow";
import * as commands from "../state/commands";
import { page } from "../state/page";
import { edit, getState, select, useDesigner, WORKFLOW } from "../state/store";
import { IconButton } from "../ui/IconButton";
import { useCamera, ZOOM } from "./camera";
import { carriedKind } from "./dragging";
import { type BoxNode, boxNodes, readPort, scanNodes, type WireEdge, wireEdges } from "./elements";
import { FirstSteps } from "./FirstSteps";
import { layOut } from "./layout";
import { JobNode, OutputNode, outputAt, ScanFrame, SourceNode, sharedScans } from "./nodes";
import { type Shapes, shapesOf } from "./shapes";
import { Wire } from "./Wire";
import { placeOf, walk } from "./walking";

const NODE_TYPES = { source: SourceNode, job: JobNode, result: OutputNode, scan: ScanFrame };
const EDGE_TYPES = { wire: Wire };

function sourceOf({ type, data: { box, row } }: BoxNode): Source {
  const { source, rows } = box.shape;
  if (type !== "result" || row === rows) return source;
  return { ...source, output: outputAt(getState().doc, source.id, row) };
}

function useDrawing() {
  const doc = useDesigner((state) => state.doc);
  // Compared as text, so that an edit which changes no shape draws nothing again.
  const outline = useMemo(() => JSON.stringify(shapesOf(doc)), [doc]);
  const scans = useDesigner((state) => JSON.stringify(sharedScans(state)));
  const drawing = useMemo(() => {
    const shapes: Shapes = JSON.parse(outline);
    const layout = layOut(shapes);
    return { layout, nodes: boxNodes(layout), edges: wireEdges(layout, shapes.wires) };
  }, [outline]);
  const frames = useMemo(() => scanNodes(drawing.layout, JSON.parse(scans)), [drawing, scans]);
  return { ...drawing, frames };
}

export function Canvas() {
  const { layout, nodes, edges, frames } = useDrawing();
  const flow = useReactFlow();
  const element = useRef<HTMLElement>(null);
  const camera = useCamera(layout, element);
  const [dragged, setDragged] = useState<{ id: string; position: Point } | null>(null);
  const [connecting, setConnecting] = useState(false);
  const shown = useMemo(() => {
    if (!dragged) return [...frames, ...nodes];
    return nodes.map((node) => (node.id === dragged.id ? { ...node, ...dragged } : node));
  }, [frames, nodes, dragged]);
  const nodeOf = (id: string | undefined) => nodes.find((node) => node.id === id);

  function drop(_: unknown, moved: Node) {
    const outer = nodes.filter((node) => !node.parentId);
    const at = (node: Node) => (node.id === moved.id ? moved : node).position;
    camera.hold();
    const positions = outer.map((node): [string, Point] => [sourceOf(node).id, at(node)]);
    edit(place(getState().doc, positions));
    const node = nodeOf(moved.id);
    if (node) select(placeOf(sourceOf(node)));
    setDragged(null);
  }

  function allowed({ source, target, targetHandle }: Connection | Edge): boolean {
    const { doc } = getState();
    const [start, end] = [nodeOf(source), nodeOf(target)];
    const job = end && findJob(doc, sourceOf(end).id);
    return Boolean(start && job && !refusal(doc, sourceOf(start), job, readPort(targetHandle)[0]));
  }

  // Ends on a port, on a job (which then reads from the start), or on nothing (a new job).
  const connect: OnConnectEnd = (event, { fromNode, toNode, toHandle }) => {
    setConnecting(false);
    const start = nodeOf(fromNode?.id);
    const { clientX, clientY } =
      "changedTouches" in event ? (event.changedTouches[0] as Touch) : event;
    const under = document.elementFromPoint(clientX, clientY);
    const port = toHandle?.type === "target" ? toHandle.id : null;
    const end = nodeOf(port ? toNode?.id : under?.closest<HTMLElement>("[data-id]")?.dataset.id);
    if (!start || (end === start && !port)) return;
    const source = sourceOf(start);
    const inOwnLoop = !port && end?.id === start.data.box.shape.parent;
    if (end?.type === "job" && !inOwnLoop)
      commands.connect(source, sourceOf(end).id, ...readPort(port));
    else if (inOwnLoop || under?.matches(".react-flow__pane")) commands.addJob(source);
  };

  function dropOnPane(event: DragEvent) {
    const declared = carriedKind();
    if (!declared) return;
    event.preventDefault();
    commands.addJob();
    commands.addStep(declared);
  }

  function tidy() {
    commands.tidy();
    camera.showAll();
  }

  return (
    <section
      ref={element}
      className={connecting ? "canvas connecting" : "canvas"}
      aria-label="Canvas"
      // biome-ignore lint/a11y/noNoninteractiveTabindex: the arrow keys move the selection from here
      tabIndex={0}
      onKeyDown={walk}
      onDragOver={(event) => carriedKind() && event.preventDefault()}
      onDrop={dropOnPane}
    >
      <ReactFlow<Node, WireEdge>
        nodes={shown}
        edges={edges}
        nodeTypes={NODE_TYPES}
        edgeTypes={EDGE_TYPES}
        onNodeDrag={(_, { id, position }) => setDragged({ id, position })}
        onNodeDragStop={drop}
        onConnectStart={() => setConnecting(true)}
        onConnectEnd={connect}
        isValidConnection={allowed}
        onEdgeClick={(_, { data }) => data?.link && select({ kind: "link", link: data.link })}
        // Without a handler React Flow lets no click reach a node that can't be dragged.
        onNodeClick={() => undefined}
        onPaneClick={() => select(WORKFLOW)}
        onMove={(event) => event && camera.hold()}
        elementsSelectable={false}
        nodesFocusable={false}
        edgesFocusable={false}
        disableKeyboardA11y
        connectOnClick={false}
        deleteKeyCode={null}
        selectionKeyCode={null}
        panActivationKeyCode={null}
        zoomOnDoubleClick={false}
        nodeDragThreshold={4}
        connectionRadius={16}
        minZoom={ZOOM.least}
        maxZoom={ZOOM.most}
        zIndexMode="manual"
        attributionPosition="bottom-right"
      >
        <Background gap={18} />
        <Panel position="bottom-left" className="canvas-tools">
          <IconButton icon={Plus} label="Zoom in" onClick={() => camera.hold(flow.zoomIn)} />
          <IconButton icon={Minus} label="Zoom out" onClick={() => camera.hold(flow.zoomOut)} />
          <IconButton icon={Maximize} label="Show everything" onClick={camera.showAll} />
          {page.canEdit && (
            <IconButton icon={Network} label="Lay out automatically" onClick={tidy} />
          )}
        </Panel>
      </ReactFlow>
      <FirstSteps />
    </section>
  );
}
