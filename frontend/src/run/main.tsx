import { createRoot } from "react-dom/client";
import { OutputCard } from "./Results";
import { RunPage } from "./RunPage";
import type { Run } from "./state";

const root = document.getElementById("run") as HTMLElement;
const run: Run = JSON.parse(document.getElementById("run-state")?.textContent ?? "");
const canEdit = "canEdit" in root.dataset;
const output = run.outputs.find(({ name }) => name === root.dataset.latest);

createRoot(root).render(
  output ? (
    <OutputCard {...{ run, output, canEdit }} eager isLatest />
  ) : (
    <RunPage first={run} canEdit={canEdit} />
  ),
);
