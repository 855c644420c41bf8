import { useState } from "react";
import { address, useAnswer } from "./api";
import { rounded } from "./format";
import { LineChart } from "./LineChart";

interface Chart {
  kind: "line" | "bars";
  labels: string[];
  value: string;
  values: string[];
  points: [label: string, value: string, time: number | null][];
}

export function OutputChart({ path }: { path: string }) {
  const [value, setValue] = useState<string>();
  const chart = useAnswer<{ chart: Chart | null }>(address(`${path}/chart`, { value })).data?.chart;
  if (!chart) return null;
  const by = `by ${chart.labels.join(", ")}`;
  return (
    <figure className="output-chart">
      <figcaption className="row muted small">
        {chart.kind === "bars" && "Largest"}
        {chart.values.length > 1 ? (
          <select
            aria-label="Column to chart"
            value={value ?? chart.value}
            onChange={({ target }) => setValue(target.value)}
          >
            {chart.values.map((each) => (
              <option key={each}>{each}</option>
            ))}
          </select>
        ) : (
          <strong>{chart.value}</strong>
        )}
        <span className="truncate grow">{by}</span>
      </figcaption>
      {chart.kind === "bars" ? (
        <Bars points={chart.points} />
      ) : (
        <LineChart
          title={`${chart.value} ${by}`}
          points={chart.points.map(([label, text, time]) => ({ label, text, x: time ?? 0 }))}
        />
      )}
    </figure>
  );
}

function Bars({ points }: Pick<Chart, "points">) {
  const values = points.map(([, text]) => Number(text));
  const low = Math.min(0, ...values);
  const span = Math.max(0, ...values) - low || 1;
  return (
    <ol className="bars">
      {points.map(([label, text], index) => (
        <li key={index}>
          <span className="truncate" title={label}>
            {label}
          </span>
          <span>
            <span
              className="bars-bar"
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
