import { useEffect, useRef, useState } from "react";
import { Editor } from "../forms/Editor";
import { type Obj, setIn } from "../model/json";
import { askAbout, callForDocument, messageOf } from "../state/api";
import { edit, getState, say, setState, useDesigner } from "../state/store";

const PAUSE_MS = 250;

let pending: { timer: number; parse: () => Promise<void> } | null = null;

/** Brings what was typed last into the document. */
export const settleYaml = () => pending?.parse();

export function YamlView() {
  const doc = useDesigner((state) => state.doc);
  const unparsed = useDesigner((state) => state.unparsed);
  const [text, setText] = useState(unparsed?.text ?? null);
  // The document that the text stands for. Any other is written out afresh.
  const shown = useRef<Obj | null>(null);

  useEffect(() => {
    if (unparsed || shown.current === doc) return;
    let wanted = true;
    askAbout<{ text: string }>("dump", doc).then(
      (answer) => {
        if (!wanted) return;
        shown.current = doc;
        setText(answer.text);
      },
      (error) => say(messageOf(error)),
    );
    return () => {
      wanted = false;
    };
  }, [doc, unparsed]);

  async function parse(typed: string) {
    clearTimeout(pending?.timer);
    const isLatest = () => getState().unparsed?.text === typed;
    try {
      const answer = await callForDocument("POST", "designer/parse", { text: typed });
      if (!isLatest()) return;
      const layout = answer.doc.get("layout") ?? getState().doc.get("layout");
      edit(setIn(answer.doc, ["layout"], layout), "yaml");
      shown.current = getState().doc;
      setState({ unparsed: null });
    } catch (error) {
      if (isLatest()) setState({ unparsed: { text: typed, error: messageOf(error) } });
    }
  }

  // biome-ignore lint/correctness/useExhaustiveDependencies: once, for text that a reload brought back
  useEffect(() => {
    if (unparsed) type(unparsed.text);
  }, []);

  function type(typed: string) {
    setText(typed);
    shown.current = null;
    setState({ unparsed: { text: typed, error: unparsed?.error ?? "" } });
    clearTimeout(pending?.timer);
    pending = { timer: setTimeout(() => parse(typed), PAUSE_MS), parse: () => parse(typed) };
  }

  return (
    <section className="yaml-view" aria-label="YAML">
      {text !== null && (
        <Editor language="yaml" label="The workflow as YAML" value={text} onChange={type} />
      )}
      {unparsed?.error ? (
        <div className="notice error row" role="alert">
          <span className="grow">{unparsed.error}</span>
          <button
            type="button"
            className="button small"
            onClick={() => setState({ unparsed: null })}
          >
            Discard these edits
          </button>
        </div>
      ) : (
        <p className="notes">Edits here change the same workflow. Comments are not kept.</p>
      )}
    </section>
  );
}
