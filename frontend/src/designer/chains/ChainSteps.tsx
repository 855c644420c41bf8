import { useState } from "react";
import { readStep, type Step, summarise } from "../model/catalog";
import { asText, fromPlain } from "../model/json";
import { equalNames, type Job } from "../model/workflow";
import { previewInside } from "../state/checking";
import { useDesigner } from "../state/store";
import { StepIcon } from "../ui/StepIcon";
import { homeOf, ownChains, useLibrary } from "./library";

/** Opens a `use` step in place. Choosing one of the chain's steps previews that step. */
export function ChainSteps({ job, index, step }: { job: Job; index: number; step: Step }) {
  const doc = useDesigner((state) => state.doc);
  const chained = useDesigner((state) => state.description?.jobs[job.id]?.chained);
  const library = useLibrary();
  const [opened, setOpened] = useState<number | null>(null);
  const name = asText(step.settings.get("chain"));
  const chain = [...ownChains(doc), ...library].find(
    (each) => equalNames(each.name, name) && each.file === homeOf(name),
  );
  const steps = (chained ?? []).filter((each) => each.index === index);
  if (!chain) return null;
  function open(inner: number | null) {
    setOpened(inner);
    previewInside(inner);
  }
  const params = Object.keys(chain.params);
  return (
    <section className="field chain-steps" aria-label={`Steps of ${name}`}>
      <span className="label">Steps of {name}</span>
      {[...steps.entries()].map(([inner, each]) => {
        const own = readStep(fromPlain(each.step));
        return (
          <button
            type="button"
            key={inner}
            aria-pressed={opened === inner}
            onClick={() => open(opened === inner ? null : inner)}
          >
            <StepIcon step={own.declared} /> {own.kind}
            <span className="muted truncate">{summarise(own)}</span>
          </button>
        );
      })}
      <p className="help">
        {chain.description} Choose a step to see its rows.
        {params.length > 0 && ` It takes ${params.join(", ")}.`}{" "}
        {chain.url ? (
          <a href={chain.url} target="_blank" rel="noreferrer">
            Edit {chain.file}
          </a>
        ) : (
          "It is defined in this workflow's YAML."
        )}
      </p>
    </section>
  );
}
