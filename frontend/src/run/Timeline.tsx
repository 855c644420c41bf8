import { useState } from "react";
import { size } from "../size";
import { Empty } from "./Empty";
import { digits, duration, ticks } from "./format";
import type { Run, Task } from "./state";

const COLOURS = 8;
// A stage is called skewed when one task holds it up: much slower than most, and for long enough.
const SKEW = 3;
const SKEW_SECONDS = 0.5;
// A worker's first task may include its start, which says nothing about the data.
const START_SECONDS = 3;

const took = (task: Task) => task.ended - task.started;

export function Timeline({ run }: { run: Run }) {
  const [pointed, setPointed] = useState<number>();
  if (run.tasks.length === 0) {
    return <Empty title="No tasks">Each task appears here when it ends.</Empty>;
  }
  const start = Math.min(run.started ?? Infinity, ...run.tasks.map((task) => task.started));
  const span = Math.max(...run.tasks.map((task) => task.ended)) - start || 1;
  const percent = (seconds: number) => `${(seconds / span) * 100}%`;
  const stages = [...group(run.tasks, (task) => task.stage)].sort(([a], [b]) => a - b);
  const text = (stage: number) => run.plan?.stages.find(({ id }) => id === stage)?.text ?? "";
  const colour = (stage: number) => `colour-${stages.findIndex(([id]) => id === stage) % COLOURS}`;
  const lanes = [...group(run.tasks, (task) => task.worker)];
  const firsts = new Set(lanes.map(([, tasks]) => tasks[0]));

  return (
    <section className="card flush" aria-label="Timeline of tasks">
      <div className="timeline">
        {lanes.map(([worker, tasks], index) => (
          <div className="lane" key={worker}>
            <span className="muted small" title={worker}>
              Worker {index + 1}
            </span>
            <div>
              {tasks.map((task) => (
                <span
                  key={task.id}
                  className={`task ${colour(task.stage)} ${task.outcome}`}
                  data-faded={(pointed !== undefined && pointed !== task.stage) || undefined}
                  style={{ left: percent(task.started - start), width: percent(took(task)) }}
                  title={describe(task, text(task.stage))}
                />
              ))}
            </div>
          </div>
        ))}
        <div className="lane axis" aria-hidden="true">
          <span />
          <div>
            {ticks(0, span, 8)
              .filter((second) => second < span * 0.98)
              .map((second) => (
                <span key={second} style={{ left: percent(second) }}>
                  {second < 60 ? `${second} s` : duration(second)}
                </span>
              ))}
          </div>
        </div>
        {run.tasks.length >= run.max_tasks && (
          <p className="muted small">Only the first {digits(run.max_tasks)} tasks are shown.</p>
        )}
      </div>
      <div className="table-wrap">
        <table className="table">
          <thead>
            <tr>
              <th>Stage</th>
              <th>Jobs</th>
              {["Tasks", "Read", "Median task", "Slowest task"].map((heading) => (
                <th key={heading} className="number">
                  {heading}
                </th>
              ))}
            </tr>
          </thead>
          <tbody onPointerLeave={() => setPointed(undefined)}>
            {stages.map(([stage, tasks]) => (
              <tr key={stage} onPointerEnter={() => setPointed(stage)}>
                <td>
                  <span className={`swatch ${colour(stage)}`} /> {text(stage)}
                </td>
                <StageFigures tasks={tasks} firsts={firsts} />
              </tr>
            ))}
          </tbody>
        </table>
      </div>
    </section>
  );
}

function StageFigures({ tasks, firsts }: { tasks: Task[]; firsts: Set<Task | undefined> }) {
  const times = tasks.map(took).sort((a, b) => a - b);
  const [median = 0, slowest = 0] = [times[(times.length - 1) >> 1], times.at(-1)];
  const skewed = tasks.some(
    (task) =>
      took(task) > SKEW * median &&
      took(task) - median > (firsts.has(task) ? START_SECONDS : SKEW_SECONDS),
  );
  const retried = tasks.filter((task) => task.outcome === "lost").length;
  return (
    <>
      <td className="muted">{tasks[0]?.jobs}</td>
      <td className="number nowrap">
        {retried > 0 && <span className="badge warning">{retried} lost</span>}{" "}
        {digits(tasks.length)}
      </td>
      <td className="number nowrap">{size(tasks.reduce((sum, task) => sum + task.bytes, 0))}</td>
      <td className="number nowrap">{duration(median)}</td>
      <td className="number nowrap">
        {skewed && <span className="badge warning">Skew: {Math.round(slowest / median)}×</span>}{" "}
        {duration(slowest)}
      </td>
    </>
  );
}

function describe(task: Task, stage: string) {
  const round = task.round ? `, round ${task.round}` : "";
  const figures = `${duration(took(task))}, ${size(task.bytes)}, ${task.outcome}`;
  return `${stage}${round}\nTask ${task.number}, attempt ${task.attempt}: ${figures}`;
}

function group<Key>(tasks: Task[], key: (task: Task) => Key) {
  const groups = new Map<Key, Task[]>(tasks.map((task) => [key(task), []]));
  for (const task of tasks) groups.get(key(task))?.push(task);
  return groups;
}
