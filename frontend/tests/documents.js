// Documents as plain values, read with the engine's own catalog of steps.
import { execFileSync } from "node:child_process";
import { catalog } from "../src/designer/model/catalog";
import { fromPlain, stringify } from "../src/designer/model/json";

const script = "import json, engine.design as design; print(json.dumps(design.catalog()))";
Object.assign(catalog, JSON.parse(execFileSync(".venv/bin/python", ["-c", script], { cwd: ".." })));

export const plain = (value) => JSON.parse(stringify(value));

/** `clean` feeds `sums` and, by its output, a join. `rank` is a loop over `sums`. */
export const shop = fromPlain({
  inputs: { sales: { dataset: "sales" } },
  jobs: {
    clean: { from: "sales", steps: [{ filter: "n > 0" }, { output: "kept" }] },
    sums: { from: "Clean", steps: [{ join: { with: "clean.kept", by: ["k"] } }] },
    rank: {
      from: "sums",
      after: ["clean"],
      loop: { next: "step", jobs: { step: { from: "previous", steps: [] } } },
      steps: [],
    },
  },
  layout: { positions: { clean: [1, 2], sales: [3, 4] } },
});
