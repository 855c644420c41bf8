import { Database, Plus } from "lucide-react";
import { catalog } from "../model/catalog";
import { renameInput } from "../model/edits";
import { asObj, asText, getIn, type Json, type Obj, obj, setIn } from "../model/json";
import { fits, inS3, withConnection } from "../model/places";
import { Questions } from "../preview/Questions";
import type { Connection } from "../state/api";
import { problemsOf } from "../state/checking";
import { addJob } from "../state/commands";
import { page } from "../state/page";
import { edit, useDesigner } from "../state/store";
import { ConnectionChoice, useConnection } from "./connections";
import { SurroundingsContext, useSurroundings } from "./context";
import { Labelled, OtherProblems, Settings } from "./Field";
import { Delete, Form, NameField } from "./Form";
import { below } from "./Problems";
import { Select } from "./simple";

const LOCATION = ["path", "dataset", "connection", "table", "query"];
const WIDGETS: Record<string, string> = { path: "path", table: "path", query: "query" };
const COMMON = ["rows", "files", "file_column", "line_column", "description"];

export function InputForm({ name }: { name: string }) {
  const doc = useDesigner((state) => state.doc);
  const datasets = useDesigner((state) => state.datasets);
  const problems = below(useDesigner(problemsOf), ["inputs", name]);
  const written = getIn(doc, ["inputs", name]);
  const values =
    inS3(written) && !(written instanceof Map) ? obj({ path: asText(written) }) : asObj(written);
  const chosen = asText(values.get("dataset"));
  const url = datasets.find((dataset) => dataset.name === chosen)?.url;
  const hasConnections = useDesigner((state) => state.connections.length > 0);
  const { known, hasTables } = useConnection(values);
  const isRemote = !chosen && (values.has("connection") || inS3(written));
  const surroundings = { ...useSurroundings(), connection: known };

  const declared = Object.entries(catalog.input.properties ?? {});
  const applies = (key: string) =>
    values.has(key) || !(isRemote && hasTables) || ["types", "description"].includes(key);
  const common = declared.filter(
    ([key]) =>
      COMMON.includes(key) &&
      applies(key) &&
      (key !== "rows" || !(chosen || isRemote) || values.has(key)),
  );
  const reading = declared.filter(
    ([key]) => ![...LOCATION, ...COMMON].includes(key) && applies(key),
  );
  const place = declared
    .filter(([key]) => isRemote && key in WIDGETS && (fits(key, hasTables) || values.has(key)))
    .map(([key, schema]) => [key, { ...schema, "x-widget": WIDGETS[key] }]);
  const ofConnection = problems.filter(({ path }) => isRemote && path[0] === "connection");
  const ofDataset = problems.filter(({ path }) => !isRemote && LOCATION.includes(`${path[0]}`));

  const replace = (next: Obj, field?: string) => edit(setIn(doc, ["inputs", name], next), field);
  const onChange = (key: string, value: Json | undefined) =>
    replace(setIn(values, [key], value), key);
  const without = (keys: string[]) => new Map([...values].filter(([key]) => !keys.includes(key)));
  const choose = (dataset: string) =>
    replace(without(["rows", ...LOCATION.filter((k) => k !== "dataset")]).set("dataset", dataset));
  const connect = (to: Connection) =>
    replace(withConnection(without(["rows", "dataset"]), to.name, to.has_tables));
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
          {values.has("path") &&
            !isRemote &&
            `Choose one in place of ${asText(values.get("path"))}. `}
          <a href={url ?? page.urls.datasets} target="_blank" rel="noreferrer">
            {url ? "See its files and reading options" : "Upload files as a new dataset"}
          </a>
        </p>
      </Labelled>
      {(isRemote || hasConnections) && (
        <Labelled label="Or a connection" problems={ofConnection}>
          <ConnectionChoice
            problems={ofConnection}
            value={isRemote ? values.get("connection") : undefined}
            onChoose={connect}
          />
          {isRemote && known && page.canEdit && (
            <p className="help">
              <a href={known.url} target="_blank" rel="noreferrer">
                Browse it
              </a>
            </p>
          )}
        </Labelled>
      )}
      <SurroundingsContext value={surroundings}>
        <Settings schemas={Object.fromEntries(place)} {...shared} />
      </SurroundingsContext>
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
