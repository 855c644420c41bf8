import { type PointerEvent, useState } from "react";
import { compact, rounded, ticks } from "./format";

export interface Point {
  x: number;
  label: string;
  text: string;
  /** Its series. */
  name?: string;
}

const [WIDTH, HEIGHT] = [420, 210];
const [LEFT, RIGHT, TOP, BOTTOM] = [46, WIDTH - 8, 22, HEIGHT - 22];

const tickText = (value: number) =>
  value && Math.abs(value) < 0.001 ? value.toExponential() : compact(value);

/** `points` are in the order of x. The one nearest the pointer, or else the last, is spelled out. */
export function LineChart(props: { title: string; points: Point[]; dots?: boolean }) {
  const { title, points, dots } = props;
  const [pointed, setPointed] = useState<Point>();
  const [first, last] = [points[0], points.at(-1)];
  if (!first || !last) return null;

  const values = points.map((point) => Number(point.text));
  const levels = ticks(
    values.reduce((a, b) => Math.min(a, b), 0),
    values.reduce((a, b) => Math.max(a, b), 0),
    4,
  );
  const [low = 0, high = 1] = [levels[0], levels.at(-1)];
  const x = (point: Point) =>
    LEFT + ((point.x - first.x) / (last.x - first.x || 1)) * (RIGHT - LEFT);
  const y = (value: number | string) =>
    BOTTOM - ((Number(value) - low) / (high - low)) * (BOTTOM - TOP);
  const line = (own: Point[]) => own.map((point) => `${x(point)},${y(point.text)}`).join(" ");
  const names = [...new Set(points.map((point) => point.name))].sort();
  const shown = pointed ?? last;

  const follow = (event: PointerEvent<SVGSVGElement>) => {
    const box = event.currentTarget.getBoundingClientRect();
    const away = (point: Point) =>
      Math.abs(x(point) - ((event.clientX - box.left) / box.width) * WIDTH);
    setPointed(points.reduce((best, point) => (away(point) < away(best) ? point : best)));
  };

  return (
    <svg
      className="line-chart"
      viewBox={`0 0 ${WIDTH} ${HEIGHT}`}
      role="img"
      aria-label={title}
      onPointerMove={follow}
      onPointerLeave={() => setPointed(undefined)}
    >
      {levels.map((level) => (
        <g key={level}>
          <line x1={LEFT} x2={RIGHT} y1={y(level)} y2={y(level)} />
          <text x={LEFT - 8} y={y(level) + 4} textAnchor="end">
            {tickText(level)}
          </text>
        </g>
      ))}
      {!dots && names.length === 1 && (
        <polygon points={`${LEFT},${y(0)} ${line(points)} ${x(last)},${y(0)}`} />
      )}
      {names.map((name, index) => {
        const own = points.filter((point) => point.name === name);
        const marked = dots || own.length <= 30 ? own : own.filter((point) => point === shown);
        return (
          <g key={name ?? ""} className={name ? `colour-${index}` : undefined}>
            {!dots && <polyline points={line(own)} />}
            {marked.map((point, at) => (
              <circle key={at} cx={x(point)} cy={y(point.text)} r={point === shown ? 4 : 2.5} />
            ))}
          </g>
        );
      })}
      <text x={LEFT} y={HEIGHT - 4}>
        {first.label}
      </text>
      <text x={RIGHT} y={HEIGHT - 4} textAnchor="end">
        {last !== first && last.label}
      </text>
      <text x={RIGHT} y={11} textAnchor="end">
        {[shown.label, shown.name].filter(Boolean).join(" · ")}:{" "}
        <tspan>{rounded(shown.text)}</tspan>
      </text>
    </svg>
  );
}
