import { CircleAlert, TriangleAlert } from "lucide-react";
import { size } from "../../size";
import { asSentence } from "../forms/Problems";
import { Exactness, Preview } from "../preview/Preview";
import type { Problem } from "../state/api";
import { problemsOf, selectionAt } from "../state/checking";
import { getState, type State, select, setState, useDesigner } from "../state/store";
import { Prose } from "../ui/Prose";
import { Plan } from "./Plan";

function ProblemList() {
  const description = useDesigner((state) => state.description);
  if (!description) return <p className="hint waiting">Checking…</p>;
  const { problems, warnings } = description;
  if (!problems.length && !warnings.length) {
    return <p className="hint">No problems. The workflow is ready to run.</p>;
  }
  function show({ path }: Problem) {
    select(selectionAt(getState().doc, path));
  }
  return (
    <ul className="problems">
      {problems.map((problem) => (
        <li key={`${problem.path} ${problem.message}`}>
          <button type="button" onClick={() => show(problem)}>
            <CircleAlert />
            <strong>{problem.where || "workflow"}</strong>
            <span>
              <Prose text={asSentence(problem.message)} />
            </span>
          </button>
        </li>
      ))}
      {warnings.map((warning) => (
        <li key={warning} className="warning">
          <TriangleAlert /> {warning}
        </li>
      ))}
    </ul>
  );
}

const PANELS = { preview: Preview, problems: ProblemList, plan: Plan };

export function Drawer() {
  const tab = useDesigner((state) => state.tab);
  const problems = useDesigner((state) => problemsOf(state).length);
  const warnings = useDesigner((state) => state.description?.warnings.length ?? 0);
  const plan = useDesigner((state) => state.description?.plan);
  const saved = plan ? plan.bytes_unmerged - plan.bytes_read : 0;
  const Panel = PANELS[tab];
  const attributes = (name: State["tab"]) => ({
    role: "tab",
    "aria-selected": name === tab,
    onClick: () => setState({ tab: name }),
  });
  return (
    <section className="drawer" aria-label="Data and checks">
      <header>
        <div className="tabs" role="tablist">
          <button type="button" {...attributes("preview")}>
            Preview
          </button>
          <button type="button" {...attributes("problems")}>
            Problems {problems > 0 && <span className="badge error">{problems}</span>}
            {!problems && warnings > 0 && <span className="badge warning">{warnings}</span>}
          </button>
          <button type="button" {...attributes("plan")}>
            Plan {saved > 0 && <span className="badge accent">merging saves {size(saved)}</span>}
          </button>
        </div>
        {tab === "preview" && <Exactness />}
      </header>
      <div className="drawer-body" role="tabpanel" aria-label={tab}>
        <Panel />
      </div>
    </section>
  );
}
