// The arrow keys on the canvas: up and down through all steps, left and right along the links.

import type { KeyboardEvent } from "react";
import type { Obj } from "../model/json";
import { inputNames, jobsOf, linksOf, type Source } from "../model/workflow";
import { nudgeStep } from "../state/commands";
import { getState, jobSelection, type Selection, select } from "../state/store";

function along(doc: Obj, selection: Selection, by: number): Selection | undefined {
  const places: Selection[] = [
    ...inputNames(doc).map((name) => ({ kind: "input" as const, name })),
    ...jobsOf(doc).flatMap((job) =>
      [null, ...job.steps.keys()].map((n) => jobSelection(job.id, n)),
    ),
  ];
  const here = places.findIndex((place) => JSON.stringify(place) === JSON.stringify(selection));
  return places[here < 0 ? 0 : here + by];
}

export const placeOf = ({ kind, id }: Source): Selection =>
  kind === "input" ? { kind, name: id } : jobSelection(id);

function across(doc: Obj, selection: Selection, by: number): Selection | undefined {
  if (selection.kind !== "input" && selection.kind !== "job") return along(doc, selection, by);
  const id = selection.kind === "input" ? selection.name : selection.job;
  const link = linksOf(doc).find((each) => (by > 0 ? each.source?.id : each.job) === id);
  return link?.source && (by > 0 ? jobSelection(link.job) : placeOf(link.source));
}

export function walk(event: KeyboardEvent<HTMLElement>): void {
  const { doc, selection } = getState();
  if (event.target instanceof Element && event.target.closest(".canvas-tools, .first-steps"))
    return;
  if (event.key === "Enter" && !event.ctrlKey && !event.metaKey) {
    event.preventDefault();
    select(selection, true);
  }
  if (!event.key.startsWith("Arrow")) return;
  event.preventDefault();
  // The button that had the focus may be about to move or go.
  event.currentTarget.focus();
  const by = event.key === "ArrowUp" || event.key === "ArrowLeft" ? -1 : 1;
  const vertical = event.key === "ArrowUp" || event.key === "ArrowDown";
  const next = (vertical ? along : across)(doc, selection, by);
  if (vertical && event.altKey) nudgeStep(by);
  else if (next) select(next);
}
