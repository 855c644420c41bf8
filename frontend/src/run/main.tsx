import { createRoot } from "react-dom/client";
import { RunPage } from "./RunPage";

const root = document.getElementById("run") as HTMLElement;
const first = JSON.parse(document.getElementById("run-state")?.textContent ?? "");

createRoot(root).render(<RunPage first={first} canEdit={"canEdit" in root.dataset} />);
