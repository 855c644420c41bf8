import { SlidersHorizontal } from "lucide-react";
import { useState } from "react";
import { address, send, useAnswer } from "./api";
import { digits, isNumeric, rounded } from "./format";
import { LineChart } from "./LineChart";
import type { Output } from "./state";

interface Choice {
  kind: "bars" | "line" | "scatter";
  labels: string[];
  value: string;
  series: string;
}

interface Chart {
  choice: Choice;
  summed: boolean;
  count: number;
  points: [label: string, value: string, x: number | null, series: string][];
}

const isAxis = (type: string) => isNumeric(type) || /^(DATE|TIMESTAMP[A-Z_ ]*)$/.test(type);

/** A bare number doesn't say what it is. */
const named = (column = "", text: string) => (/^-?[\d.]+$/.test(text) ? `${column} ${text}` : text);

export function OutputChart(props: { path: string; output: Output; canEdit: boolean }) {
  const { path, output } = props;
  const [chosen, setChosen] = useState<Choice>();
  const [choosing, setChoosing] = useState(false);
  const [trouble, setTrouble] = useState("");
  const { data } = useAnswer<{ chart: Chart | null; drawable: boolean }>(
    address(`${path}/chart`, { choice: chosen && JSON.stringify(chosen) }),
  );
  if (!data?.drawable) return null;
  const { chart } = data;
  const choose = (choice: Choice) => {
    setChosen(choice);
    if (props.canEdit) send("PUT", `${path}/chart`, choice).catch((e) => setTrouble(e.message));
  };
  if (!chart) {
    const labels = output.columns.slice(0, 1).map(({ name }) => name);
    const start = () => {
      setChoosing(true);
      setChosen({ kind: "bars", labels, value: "", series: "" });
    };
    return (
      <button type="button" className="button small quiet add-chart" onClick={start}>
        Chart
      </button>
    );
  }
  const { choice, points } = chart;
  const what = choice.value ? `${chart.summed ? "Sum of " : ""}${choice.value}` : "Rows";
  const by = `by ${[...choice.labels, choice.series].filter(Boolean).join(", ")}`;
  const series = [...new Set(points.map((point) => point[3]))].sort((a, b) =>
    named(choice.series, a) < named(choice.series, b) ? -1 : 1,
  );
  const part = choice.kind === "bars" ? "largest " : "";
  return (
    <figure className="output-chart">
      <figcaption className="row muted small">
        <span className="grow">
          <strong>{what}</strong> {by}
          {points.length < chart.count &&
            `: the ${part}${digits(points.length)} of ${digits(chart.count)}`}
        </span>
        <button
          type="button"
          className="button small quiet"
          aria-expanded={choosing}
          onClick={() => setChoosing(!choosing)}
        >
          <SlidersHorizontal size={13} /> Change
        </button>
      </figcaption>
      {choosing && <Choices output={output} choice={chosen ?? choice} onChange={choose} />}
      {trouble && <p className="notice warning">Your choice wasn't kept. {trouble}</p>}
      {choice.kind === "bars" ? (
        <Bars points={points} series={series} />
      ) : (
        <LineChart
          title={`${what} ${by}`}
          dots={choice.kind === "scatter"}
          points={points.map(([label, text, x, name]) => ({
            label: named(choice.labels[0], label),
            text,
            x: x ?? 0,
            name: named(choice.series, name),
          }))}
        />
      )}
      {choice.series && (
        <div className="row small muted">
          {series.map((name, index) => (
            <span key={name}>
              <span className={`swatch colour-${index}`} />
              {named(choice.series, name)}
            </span>
          ))}
        </div>
      )}
    </figure>
  );
}

function Choices(props: { output: Output; choice: Choice; onChange(choice: Choice): void }) {
  const { choice, onChange } = props;
  const having = (fits: (type: string) => boolean) =>
    props.output.columns.filter(({ type }) => fits(type)).map(({ name }) => name);
  const [all, axes] = [having(() => true), having(isAxis)];
  const field = (label: string, value: string, options: string[], set: (to: string) => void) => (
    <label>
      {label}
      <select value={value} onChange={({ target }) => set(target.value)}>
        {[...new Set([...options, value])].map((each) => (
          <option key={each} value={each}>
            {each || (label === "Value" ? "(number of rows)" : "(none)")}
          </option>
        ))}
      </select>
    </label>
  );
  const setKind = (kind: string) => {
    const axis = [...choice.labels, ...axes].find((name) => axes.includes(name)) ?? "";
    onChange({ ...choice, kind, labels: kind === "bars" ? choice.labels : [axis] } as Choice);
  };
  return (
    <div className="chart-choices">
      {field("Kind", choice.kind, axes.length ? ["bars", "line", "scatter"] : [], setKind)}
      {field("By", choice.labels.join(", "), choice.kind === "bars" ? all : axes, (name) =>
        onChange({ ...choice, labels: [name] }),
      )}
      {field("Value", choice.value, ["", ...having(isNumeric)], (value) =>
        onChange({ ...choice, value }),
      )}
      {field("Series", choice.series, ["", ...all], (series) => onChange({ ...choice, series }))}
    </div>
  );
}

function Bars({ points, series }: Pick<Chart, "points"> & { series: string[] }) {
  const values = points.map(([, text]) => Number(text));
  const low = Math.min(0, ...values);
  const span = Math.max(0, ...values) - low || 1;
  return (
    <ol className="bars">
      {points.map(([label, text, , name], index) => (
        <li key={index}>
          <span className="truncate" title={label}>
            {points[index - 1]?.[0] !== label && label}
          </span>
          <span>
            <span
              className={name ? `bars-bar colour-${series.indexOf(name)}` : "bars-bar"}
              title={name}
              style={{
                marginLeft: `${((Math.min(0, Number(text)) - low) / span) * 100}%`,
                width: `${(Math.abs(Number(text)) / span) * 100}%`,
              }}
            />
          </span>
          <span className="number truncate" title={text}>
            {rounded(text)}
          </span>
        </li>
      ))}
    </ol>
  );
}
