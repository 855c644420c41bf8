// A step on its way from the palette, or from a job, to a place in a job.

import { type DragEvent, useState } from "react";
import type { StepKind } from "../model/catalog";
import { findJob } from "../model/workflow";
import { insertStep, moveStep } from "../state/commands";
import { getState } from "../state/store";

type Carried = { declared: StepKind } | { job: string; step: number };

let carried: Carried | null = null;

export const carrying = (what: Carried) => ({
  draggable: true,
  onDragStart(event: DragEvent) {
    carried = what;
    event.dataTransfer.setData("application/x-mrweb-step", "step");
  },
  onDragEnd() {
    carried = null;
  },
});

export const carriedKind = () => (carried && "declared" in carried ? carried.declared : undefined);

function drop(id: string, index: number): void {
  const { doc } = getState();
  const target = findJob(doc, id);
  if (!carried || !target) return;
  if ("declared" in carried) insertStep(carried.declared, target, index);
  else {
    const job = findJob(doc, carried.job);
    const leaves = job === target && carried.step < index;
    if (job) moveStep(job, carried.step, target, index - Number(leaves));
  }
  carried = null;
}

/** Handlers for a job's element, and the gap between its steps that the pointer is at. */
export function useStepDrop(job: string) {
  const [gap, setGap] = useState<number | null>(null);
  function gapAt(event: DragEvent): number {
    const rows = [...event.currentTarget.querySelectorAll(".step")];
    const boxes = rows.map((row) => row.getBoundingClientRect());
    return boxes.filter((box) => box.top + box.height / 2 < event.clientY).length;
  }
  const handlers = {
    onDragOver(event: DragEvent) {
      if (!carried) return;
      event.preventDefault();
      setGap(gapAt(event));
    },
    onDragLeave: () => setGap(null),
    onDrop(event: DragEvent) {
      event.preventDefault();
      event.stopPropagation();
      setGap(null);
      drop(job, gapAt(event));
    },
  };
  return [gap, handlers] as const;
}
