import { type KeyboardEvent, type ReactNode, useState } from "react";
import { createPortal, flushSync } from "react-dom";
import { Actions } from "./Actions";
import { BadRecordsMet, SetAside } from "./BadRecords";
import { Checks } from "./Checks";
import { Deliveries } from "./Deliveries";
import { Jobs } from "./Jobs";
import { Log } from "./Log";
import { Notices } from "./Notices";
import { Overview } from "./Overview";
import { PlanView } from "./PlanView";
import { Results, shownOutputs } from "./Results";
import { Rounds } from "./Rounds";
import { Status } from "./Status";
import { isActive, type Run, useRun } from "./state";
import { Timeline } from "./Timeline";

const into = (id: string, content: ReactNode) =>
  createPortal(content, document.getElementById(id) as HTMLElement);

export function RunPage({ first, canEdit }: { first: Run; canEdit: boolean }) {
  const [run, trouble] = useRun(first);
  const [refusal, setRefusal] = useState("");
  const [chosen, setChosen] = useState(location.hash.slice(1));
  function showOutput(name: string) {
    flushSync(() => setChosen("results"));
    document.getElementById(`output-${name}`)?.scrollIntoView();
  }
  const cancelling = run.cancelling && isActive(run);
  return (
    <>
      {into("run-status", <Status status={run.status} label={cancelling && "Cancelling"} />)}
      {canEdit && into("run-actions", <Actions run={run} onRefusal={setRefusal} />)}
      {refusal && (
        <p className="notice error lines" role="alert">
          {refusal}
        </p>
      )}
      {trouble && <p className="notice warning">{trouble} This page keeps trying.</p>}
      <Notices run={run} />
      <BadRecordsMet run={run} />
      <SetAside run={run} onOutput={showOutput} />
      <Checks run={run} onOutput={showOutput} />
      <Deliveries run={run} />
      <Overview run={run} />
      <Sections {...{ run, canEdit, chosen, setChosen }} />
    </>
  );
}

interface SectionsProps {
  run: Run;
  canEdit: boolean;
  chosen: string;
  setChosen: (tab: string) => void;
}

function Sections({ run, canEdit, chosen, setChosen }: SectionsProps) {
  const tabs = [
    {
      name: "Results",
      count: shownOutputs(run).length,
      content: <Results run={run} canEdit={canEdit} />,
    },
    { name: "Counters", content: <Jobs run={run} /> },
    run.jobs.some((job) => job.rounds.length) && { name: "Rounds", content: <Rounds run={run} /> },
    { name: "Timeline", content: <Timeline run={run} /> },
    run.plan && { name: "Plan", content: <PlanView plan={run.plan} /> },
    { name: "Log", content: <Log run={run} /> },
  ].filter((tab) => !!tab);
  const names = tabs.map((tab) => tab.name.toLowerCase());
  const usual = run.outputs.length || run.status === "succeeded" ? "results" : "counters";
  const index = names.indexOf(names.includes(chosen) ? chosen : usual);

  const choose = (name = "") => {
    setChosen(name);
    history.replaceState(null, "", `#${name}`);
    document.getElementById(`tab-${name}`)?.focus();
  };
  const move = (event: KeyboardEvent) => {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (step) choose(names.at((index + step) % names.length));
  };

  return (
    <>
      <div className="tabs" role="tablist" onKeyDown={move}>
        {tabs.map((tab, at) => (
          <button
            key={tab.name}
            id={`tab-${names[at]}`}
            type="button"
            role="tab"
            aria-selected={at === index}
            tabIndex={at === index ? 0 : -1}
            onClick={() => choose(names[at])}
          >
            {tab.name}
            {!!tab.count && <span className="tab-count">{tab.count}</span>}
          </button>
        ))}
      </div>
      <div className="stack" role="tabpanel" aria-labelledby={`tab-${names[index]}`}>
        {tabs[index]?.content}
      </div>
    </>
  );
}
