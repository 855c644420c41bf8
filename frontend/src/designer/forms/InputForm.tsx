import { Database, Plus } from "lucide-react";
import { catalog } from "../model/catalog";
import { renameInput } from "../model/edits";
import { asObj, asText, getIn, type Json, setIn } from "../model/json";
import { Questions } from "../preview/Questions";
import { problemsOf } from "../state/checking";
import { addJob } from "../state/commands";
import { page } from "../state/page";
import { edit, useDesigner } from "../state/store";
import { Labelled, OtherProblems, Settings } from "./Field";
import { Delete, Form, NameField } from "./Form";
import { below } from "./Problems";
import { Select } from "./simple";

const LOCATION = ["path", "dataset"];
const COMMON = ["rows", "files", "file_column", "line_column", "description"];

export function InputForm({ name }: { name: string }) {
  const doc = useDesigner((state) => state.doc);
  const datasets = useDesigner((state) => state.datasets);
  const problems = below(useDesigner(problemsOf), ["inputs", name]);
  const values = asObj(getIn(doc, ["inputs", name]));
  const chosen = asText(values.get("dataset"));
  const url = datasets.find((dataset) => dataset.name === chosen)?.url;
  const declared = Object.entries(catalog.input.properties ?? {});
  const common = declared.filter(
    ([key]) => COMMON.includes(key) && (key !== "rows" || !chosen || values.has(key)),
  );
  const reading = declared.filter(([key]) => ![...LOCATION, ...COMMON].includes(key));
  const ofDataset = problems.filter(({ path }) => LOCATION.includes(`${path[0]}`));

  const onChange = (key: string, value: Json | undefined) =>
    edit(setIn(doc, ["inputs", name, key], value), key);
  function choose(dataset: string) {
    const kept = [...values].filter(([key]) => key !== "path" && key !== "rows");
    edit(setIn(doc, ["inputs", name], new Map(kept).set("dataset", dataset)));
  }
  const rename = (to: string) =>
    edit(renameInput(doc, name, to), "name", { kind: "input", name: to });
  const shared = { values, problems, onChange };

  return (
    <Form
      icon={
        <i className="step-icon">
          <Database />
        </i>
      }
      title="Input"
      tools={<Delete noun="input" />}
    >
      <OtherProblems known={declared.map(([key]) => key)} {...shared} />
      <Labelled label="Dataset" problems={ofDataset}>
        <Select
          label="Dataset"
          problems={ofDataset}
          value={chosen}
          options={datasets.map((dataset) => dataset.name)}
          onChange={choose}
        />
        <p className="help">
          {values.has("path") && `Choose one in place of ${asText(values.get("path"))}. `}
          <a href={url ?? page.urls.datasets} target="_blank" rel="noreferrer">
            {url ? "See its files and reading options" : "Upload files as a new dataset"}
          </a>
        </p>
      </Labelled>
      <NameField name={name} onRename={rename} />
      <button
        type="button"
        className="button small"
        onClick={() => addJob({ kind: "input", id: name })}
      >
        <Plus /> Add a job that reads this input
      </button>
      {page.canEdit && <Questions input={name} />}
      <hr />
      <Settings schemas={Object.fromEntries(common)} {...shared} />
      <details open={reading.some(([key]) => values.has(key)) || undefined}>
        <summary>Read it differently in this workflow</summary>
        <div className="stack">
          <Settings schemas={Object.fromEntries(reading)} {...shared} />
        </div>
      </details>
    </Form>
  );
}
