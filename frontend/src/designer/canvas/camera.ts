// Keeps the workflow in view as it grows, until the user pans or zooms; and always the selection.

import { type Rect, useReactFlow, type Viewport } from "@xyflow/react";
import { type RefObject, useEffect, useLayoutEffect, useRef, useState } from "react";
import { useDesigner } from "../state/store";
import { boundsOf, type Layout } from "./layout";
import { jobShapeId, shapeId } from "./shapes";

const MARGIN = { x: 20, y: 36 };
export const ZOOM = { least: 0.04, readable: 0.66, close: 0.8, most: 1.5 };
const GLIDE_MS = 180;

type Size = { width: number; height: number };

function centred(area: Rect, room: Size, zoom: number): Viewport {
  const x = room.width / 2 - (area.x + area.width / 2) * zoom;
  return { x, y: room.height / 2 - (area.y + area.height / 2) * zoom, zoom };
}

function fitted(area: Rect, room: Size): Viewport {
  const across = (room.width - 2 * MARGIN.x) / area.width;
  const down = (room.height - 2 * MARGIN.y) / area.height;
  return centred(area, room, Math.max(ZOOM.least, Math.min(1, across, down)));
}

/** The view moved as little as it takes to show the area, its top left corner first. */
function revealing(area: Rect, room: Size, { x, y, zoom }: Viewport): Viewport {
  const shift = (start: number, length: number, size: number, margin: number) =>
    Math.max(margin - start, Math.min(0, size - margin - start - length));
  return {
    x: x + shift(area.x * zoom + x, area.width * zoom, room.width, MARGIN.x),
    y: y + shift(area.y * zoom + y, area.height * zoom, room.height, MARGIN.y),
    zoom,
  };
}

function areaOf({ boxes }: Layout, id: string): Rect | undefined {
  const box = boxes.get(id);
  const { x, y } = boxes.get(box?.shape.parent ?? "") ?? { x: 0, y: 0 };
  return box && { x: box.x + x, y: box.y + y, width: box.reach, height: box.height };
}

function useSize(element: RefObject<HTMLElement | null>): Size | null {
  const [size, setSize] = useState<Size | null>(null);
  useLayoutEffect(() => {
    const observer = new ResizeObserver(([entry]) => entry && setSize(entry.contentRect));
    if (element.current) observer.observe(element.current);
    return () => observer.disconnect();
  }, [element]);
  return size;
}

export function useCamera(layout: Layout, element: RefObject<HTMLElement | null>) {
  const flow = useReactFlow();
  const room = useSize(element);
  const held = useRef(false);
  const started = useRef(false);
  const selected = useDesigner(({ selection }) => {
    if (selection.kind === "input") return shapeId({ kind: "input", id: selection.name });
    if (selection.kind === "link") return jobShapeId(selection.link.job);
    return selection.kind === "job" ? jobShapeId(selection.job) : "";
  });

  function move(focus: Rect | undefined, atAnySize = false) {
    const outer = [...layout.boxes.values()].filter((box) => box.shape.parent === null);
    if (!room || !outer.length) return;
    const now = flow.getViewport();
    let view = held.current ? now : fitted(boundsOf(outer), room);
    // When the whole is too small to read, it comes close to the selection.
    if (focus && !held.current && view.zoom < ZOOM.readable) {
      const zoom = Math.min(ZOOM.close, Math.max(ZOOM.readable, fitted(focus, room).zoom));
      view = now.zoom === zoom ? now : centred(focus, room, zoom);
      view = revealing(focus, room, view);
    } else if (!held.current && view.zoom < ZOOM.readable && !atAnySize) {
      // With nothing selected, it shows the start: the top left, and always the first job.
      const whole = boundsOf(outer);
      const first = areaOf(
        layout,
        [...layout.boxes.keys()].find((id) => id.startsWith(jobShapeId(""))) ?? "",
      );
      view = revealing(whole, room, centred(whole, room, ZOOM.readable));
      view = revealing(first ?? whole, room, view);
    } else if (focus && held.current) view = revealing(focus, room, view);
    const calm = !started.current || matchMedia("(prefers-reduced-motion: reduce)").matches;
    started.current = true;
    void flow.setViewport(view, { duration: calm ? 0 : GLIDE_MS, interpolate: "linear" });
  }

  // biome-ignore lint/correctness/useExhaustiveDependencies: `move` reads nothing else that changes
  useEffect(() => move(areaOf(layout, selected)), [layout, selected, room]);

  return {
    showAll() {
      held.current = false;
      move(undefined, true);
    },
    hold(then?: () => unknown) {
      held.current = true;
      then?.();
    },
  };
}
