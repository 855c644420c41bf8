import { Boxes, Database, Repeat, Search } from "lucide-react";
import { type KeyboardEvent, useState } from "react";
import { carrying } from "../canvas/dragging";
import { ChainPalette } from "../chains/ChainPalette";
import { catalog, type Phase, type StepKind } from "../model/catalog";
import { addInput, addJob, addLoop, addStep } from "../state/commands";
import { page } from "../state/page";
import { StepIcon } from "../ui/StepIcon";

const PHASES: [Phase, string, string][] = [
  ["map", "Map", "row by row"],
  ["shuffle", "Shuffle", "by key"],
  ["output", "Output", "to files"],
];

/** The steps that match, best first: by name, then by what they do. */
function matching(search: string): StepKind[] {
  const text = search.trim().toLowerCase();
  const rank = ({ kind, help }: StepKind) =>
    [
      kind === text,
      kind.startsWith(text),
      kind.includes(text),
      help.toLowerCase().includes(text),
    ].indexOf(true);
  return catalog.steps.filter((step) => rank(step) >= 0).sort((a, b) => rank(a) - rank(b));
}

export function Palette() {
  const [search, setSearch] = useState("");
  const found = matching(search);
  function add(step: StepKind) {
    setSearch("");
    addStep(step);
  }
  function press(event: KeyboardEvent) {
    if (event.key === "Escape") setSearch("");
    if (event.key !== "Enter" || !search || !found[0]) return;
    event.preventDefault();
    add(found[0]);
  }
  const button = (step: StepKind) => (
    <button
      type="button"
      key={step.kind}
      className={step.code && !page.canCode ? "refused" : undefined}
      aria-label={step.kind}
      title={step.help}
      onClick={() => add(step)}
      {...carrying({ declared: step })}
    >
      <StepIcon step={step} /> {step.kind}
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
            <div className="steps">{found.filter((step) => step.phase === phase).map(button)}</div>
          </div>
        ))
      )}
      <ChainPalette search={search} />
    </aside>
  );
}
