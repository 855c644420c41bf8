import { useEffect, useMemo, useState } from "react";
import { Editor } from "../forms/Editor";
import { stringify } from "../model/json";
import { useDesigner } from "../state/store";
import {
  applyYaml,
  discardYaml,
  lacksComments,
  loadComments,
  typeYaml,
  yamlOf,
} from "../state/yaml";
import { Action } from "../ui/Action";

export function YamlView() {
  const doc = useDesigner((state) => state.doc);
  const unparsed = useDesigner((state) => state.unparsed);
  const [, setLoaded] = useState(doc);
  const waits = !unparsed && lacksComments(doc);
  useEffect(() => {
    if (waits) void loadComments(doc).then(() => setLoaded(new Map(doc)));
  }, [doc, waits]);
  const text = useMemo(() => (waits ? null : yamlOf({ doc, unparsed })), [doc, unparsed, waits]);
  if (text === null) return <section className="yaml-view" aria-label="YAML" aria-busy />;
  const isBehind = unparsed?.cause !== "conflict" && unparsed?.base !== stringify(doc);
  return (
    <section className="yaml-view" aria-label="YAML">
      <Editor language="yaml" label="The workflow as YAML" value={text} onChange={typeYaml} />
      {unparsed?.error ? (
        <div className="notice error row" role="alert">
          <span className="grow">
            {unparsed.error}
            {isBehind && " The workflow has changed since you began this text. Both will be kept."}
          </span>
          {unparsed.cause === "conflict" && (
            <Action onClick={() => applyYaml(true)}>Use this text there</Action>
          )}
          <Action onClick={discardYaml}>Discard these edits</Action>
        </div>
      ) : (
        <p className="notes">Edits here change the same workflow.</p>
      )}
    </section>
  );
}
