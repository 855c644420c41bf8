// Keeps the workflow in view as it grows, until the user pans or zooms; and always the selection.

import { useReactFlow } from "@xyflow/react";
import { type RefObject, useEffect, useLayoutEffect, useState } from "react";
import { useDesigner } from "../state/store";
import { boundsOf, type Layout } from "./layout";
import { jobShapeId, shapeId } from "./shapes";

const MARGIN = { x: 20, y: 36 };
// Below this the text can't be read, so a large workflow is shown in part.
const READABLE = 0.55;

type Mode = "follow" | "all" | "held";

/** The least shift that brings a stretch inside the room, its start first. */
function shift(start: number, length: number, room: number, margin: number): number {
  return Math.max(margin - start, Math.min(0, room - margin - start - length));
}

function useSize(element: RefObject<HTMLElement | null>) {
  const [size, setSize] = useState({ width: 0, height: 0 });
  useLayoutEffect(() => {
    const observer = new ResizeObserver(([entry]) => entry && setSize(entry.contentRect));
    if (element.current) observer.observe(element.current);
    return () => observer.disconnect();
  }, [element]);
  return size;
}

export function useCamera({ boxes }: Layout, element: RefObject<HTMLElement | null>) {
  const flow = useReactFlow();
  const { width, height } = useSize(element);
  const [mode, setMode] = useState<Mode>("follow");
  const selected = useDesigner(({ selection }) => {
    if (selection.kind === "input") return shapeId({ kind: "input", id: selection.name });
    return selection.kind === "job" ? jobShapeId(selection.job) : "";
  });

  useEffect(() => {
    const outer = [...boxes.values()].filter((box) => box.shape.parent === null);
    if (!outer.length || !width || mode === "held") return;
    const all = boundsOf(outer);
    const fits = Math.min((width - 2 * MARGIN.x) / all.width, (height - 2 * MARGIN.y) / all.height);
    const zoom = Math.min(1, Math.max(fits, mode === "all" ? 0.1 : READABLE));
    const x = Math.max(MARGIN.x, (width - all.width * zoom) / 2) - all.x * zoom;
    const y = Math.max(MARGIN.y, (height - all.height * zoom) / 2) - all.y * zoom;
    void flow.setViewport({ x, y, zoom });
  }, [boxes, width, height, mode, flow]);

  useEffect(() => {
    const box = boxes.get(selected);
    if (!box || !width) return;
    const loop = boxes.get(box.shape.parent ?? "") ?? { x: 0, y: 0 };
    const { x, y, zoom } = flow.getViewport();
    const dx = shift((box.x + loop.x) * zoom + x, box.reach * zoom, width, MARGIN.x - 1);
    const dy = shift((box.y + loop.y) * zoom + y, box.height * zoom, height, MARGIN.y - 1);
    if (dx || dy) void flow.setViewport({ x: x + dx, y: y + dy, zoom });
  }, [boxes, selected, width, height, flow]);

  return {
    fit: () => setMode("follow"),
    showAll: () => setMode("all"),
    hold(then?: () => unknown) {
      setMode("held");
      then?.();
    },
  };
}
