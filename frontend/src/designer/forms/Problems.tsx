import type { Path } from "../model/json";
import type { Problem } from "../state/api";
import { startsWith } from "../state/checking";
import { Prose } from "../ui/Prose";

/** The problems at or below `path`, with their paths cut to start there. */
export const below = (problems: Problem[], path: Path): Problem[] =>
  problems
    .filter((problem) => startsWith(problem.path, path))
    .map((problem) => ({ ...problem, path: problem.path.slice(path.length) }));

/** The engine's messages continue a sentence; one that opens with a name keeps its case. */
export const asSentence = (message: string) =>
  message.replace(
    /^(the|there|this|a|an|give|name|define|both|its?|no|our|write|add|set)\b/,
    (word) => word.replace(/^./, (letter) => letter.toUpperCase()),
  );

export function Problems({ problems }: { problems: Problem[] }) {
  return [...new Set(problems.map((problem) => problem.message))].map((message) => (
    <p className="error" key={message}>
      <Prose text={asSentence(message)} />
    </p>
  ));
}
