import { Boxes, Database, Repeat, Search } from "lucide-react";
import { type KeyboardEvent, useState } from "react";
import { carrying } from "../canvas/dragging";
import { ChainPalette } from "../chains/ChainPalette";
import type { Phase } from "../model/catalog";
import { findSteps, type Match } from "../model/search";
import { addInput, addJob, addLoop, addStep } from "../state/commands";
import { page } from "../state/page";
import { StepIcon } from "../ui/StepIcon";

const PHASES: [Phase, string, string][] = [
  ["map", "Map", "row by row"],
  ["shuffle", "Shuffle", "by key"],
  ["output", "Output", "to files"],
];

export function Palette() {
  const [search, setSearch] = useState("");
  const found = findSteps(search);
  function add({ declared, settings }: Match) {
    setSearch("");
    addStep(declared, settings);
  }
  function press(event: KeyboardEvent) {
    if (event.key === "Escape") setSearch("");
    if (event.key !== "Enter" || !search || !found[0]) return;
    event.preventDefault();
    add(found[0]);
  }
  const button = ({ declared: step, settings }: Match) => (
    <button
      type="button"
      key={step.kind}
      className={step.code && !page.canCode ? "refused" : undefined}
      aria-label={step.kind}
      title={step.help}
      onClick={() => add({ declared: step, settings })}
      {...carrying({ declared: step })}
    >
      <StepIcon step={step} /> {[step.kind, ...settings.values()].join(" · ")}
      {search && <small>{step.help}</small>}
    </button>
  );
  return (
    <aside className="palette" aria-label="Palette">
      <div className="nodes">
        <button type="button" aria-label="Add input" onClick={() => addInput()}>
          <Database /> Input
        </button>
        <button type="button" aria-label="Add job" onClick={() => addJob()}>
          <Boxes /> Job
        </button>
        <button type="button" aria-label="Add loop" onClick={addLoop}>
          <Repeat /> Loop
        </button>
      </div>
      <div className="search">
        <Search />
        <input
          id="palette-search"
          aria-label="Find a step"
          placeholder="Find a step"
          autoComplete="off"
          value={search}
          onChange={(event) => setSearch(event.target.value)}
          onKeyDown={press}
        />
        <kbd>/</kbd>
      </div>
      {search ? (
        <div className="steps found">
          {found.map(button)}
          {!found.length && <p className="muted small">No step matches.</p>}
        </div>
      ) : (
        PHASES.map(([phase, title, hint]) => (
          <div key={phase}>
            <h2>
              {title} <span>{hint}</span>
            </h2>
            <div className="steps">
              {found.filter(({ declared }) => declared.phase === phase).map(button)}
            </div>
          </div>
        ))
      )}
      <ChainPalette search={search} />
    </aside>
  );
}
