import { Sparkles } from "lucide-react";
import { useEffect, useState } from "react";
import { askQuestion } from "../state/pointing";
import { type Start, startKey, startOf } from "../state/starts";
import { useDesigner } from "../state/store";

/** Ready questions that fit an input's columns. Each becomes a job. */
export function Questions({ input }: { input: string }) {
  const key = useDesigner(({ doc }) => startKey(doc, input));
  const [found, setFound] = useState<{ key: string; start: Start }>();
  useEffect(() => {
    let isWanted = true;
    void startOf(input).then((start) => isWanted && setFound({ key, start }));
    return () => {
      isWanted = false;
    };
  }, [input, key]);
  const start = found?.key === key ? found.start : undefined;
  if (!start?.questions.length) return null;
  return (
    <section className="questions" aria-label="Ready questions">
      {start.questions.map(({ label, recipe }) => (
        <button
          type="button"
          key={label}
          onClick={() => recipe && askQuestion(input, start.preset, recipe)}
        >
          <Sparkles /> {label}
        </button>
      ))}
    </section>
  );
}
