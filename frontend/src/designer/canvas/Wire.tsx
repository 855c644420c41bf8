import { BaseEdge, type EdgeProps } from "@xyflow/react";
import { useDesigner } from "../state/store";
import { PORT_SIZE, type WireEdge } from "./elements";
import { wireId } from "./shapes";

function curve(x: number, y: number, toX: number, toY: number): string {
  const pull = toX > x ? (toX - x) / 2 : Math.min(160, 40 + (x - toX) / 3);
  return `C${x + pull} ${y} ${toX - pull} ${toY} ${toX} ${toY}`;
}

export function Wire({ id, sourceX, sourceY, targetX, targetY, data }: EdgeProps<WireEdge>) {
  const selected = useDesigner(
    ({ selection }) => selection.kind === "link" && wireId(selection.link) === id,
  );
  const kind = data?.link?.kind ?? "writes";
  if (kind === "writes") {
    const path = `M${sourceX - PORT_SIZE / 2} ${sourceY}H${targetX + PORT_SIZE / 2}`;
    return <BaseEdge path={path} className="wire writes" interactionWidth={0} />;
  }
  // It runs level past the outputs of its own job before it turns.
  let x = Math.max(sourceX, Math.min(sourceX + (data?.lead ?? 0), targetX - 36));
  let y = sourceY;
  let path = `M${sourceX} ${y}H${x}`;
  for (const lane of data?.lanes ?? []) {
    path += `${curve(x, y, lane.left, lane.y)}H${lane.right}`;
    [x, y] = [lane.right, lane.y];
  }
  path +=
    kind === "after"
      ? `C${x + 70} ${y} ${targetX} ${targetY - 70} ${targetX} ${targetY}`
      : curve(x, y, targetX, targetY);
  return <BaseEdge path={path} className={`wire ${kind} ${selected ? "selected" : ""}`} />;
}
