import "@xyflow/react/dist/base.css";
import "./styles/frame.css";
import "./styles/canvas.css";
import "./styles/forms.css";
import "./styles/panels.css";
import "./styles/pointing.css";

import { createRoot } from "react-dom/client";
import { Designer } from "./Designer";
import { catalog } from "./model/catalog";
import { press } from "./panels/shortcuts";
import { call, messageOf } from "./state/api";
import { startChecking } from "./state/checking";
import { page } from "./state/page";
import { startSaving } from "./state/saving";
import { jobSelection, select, subscribe } from "./state/store";
import { applyYaml } from "./state/yaml";

/** `?job=NAME&step=N` names the selection, with steps counted from 1. */
function followAddress(): void {
  const query = new URLSearchParams(location.search);
  const [job, step] = [query.get("job"), Number(query.get("step"))];
  if (job) select(jobSelection(job, step >= 1 ? step - 1 : null));
  let timer: number | undefined;
  subscribe(({ selection }, before) => {
    if (selection === before.selection) return;
    const now = new URLSearchParams(selection.kind === "job" ? { job: selection.job } : {});
    if (selection.kind === "job" && selection.step !== null)
      now.set("step", `${selection.step + 1}`);
    // Browsers refuse to change the address as often as a held key repeats.
    clearTimeout(timer);
    timer = setTimeout(
      () => history.replaceState(null, "", now.size ? `?${now}` : location.pathname),
      300,
    );
  });
}

async function start(root: HTMLElement): Promise<void> {
  Object.assign(catalog, await call("GET", "designer/catalog"));
  if (page.canEdit) await startSaving();
  void applyYaml(); // what a reload brought back
  followAddress();
  await startChecking();
  addEventListener("keydown", press);
  createRoot(root).render(<Designer />);
}

const root = document.getElementById("designer");
if (root) {
  start(root).catch((error) => {
    root.querySelector("p")?.replaceChildren(`The designer could not start. ${messageOf(error)}`);
  });
}
