import { useMemo } from "react";
import { Editor } from "../forms/Editor";
import { stringify } from "../model/json";
import { useDesigner } from "../state/store";
import { applyYaml, discardYaml, typeYaml, yamlOf } from "../state/yaml";
import { Action } from "../ui/Action";

export function YamlView() {
  const doc = useDesigner((state) => state.doc);
  const unparsed = useDesigner((state) => state.unparsed);
  const text = useMemo(() => yamlOf({ doc, unparsed }), [doc, unparsed]);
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
        <p className="notes">Edits here change the same workflow. Comments are not kept.</p>
      )}
    </section>
  );
}
